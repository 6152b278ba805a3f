/* reply.h - an API reply as an HTTP response. */
#pragma once

#include "aggregatord/api/request.h"

#include <event2/http.h>

/* Takes the document, and returns the size of the body. A body that would be too large becomes a
 * refusal, in `reply` too. */
size_t reply_send(struct evhttp_request *request, struct api_reply *reply);
