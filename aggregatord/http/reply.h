/* reply.h - an answer as an HTTP response. */
#pragma once

#include "aggregatord/api/request.h"

#include <event2/http.h>

/* Takes the document, and returns the size of the body. One that would be too large becomes a
 * refusal, in `answer` too. */
size_t reply_send(struct evhttp_request *request, struct api_reply *reply);
