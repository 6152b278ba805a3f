#include "client/hook/thread/request_peers.h"

struct request_peer_slot request_peers[1 << REQUEST_PEERS_BITS];
