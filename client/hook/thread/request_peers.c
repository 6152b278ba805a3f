#include "client/hook/thread/request_peers.h"

struct party_slot parties[1 << PARTIES_BITS];
