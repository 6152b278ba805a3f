/* tokens.h - the tokens that administrators have issued. Safe across threads. */
#pragma once

#include "aggregatord/api/request.h"

struct tokens;

enum token_scope { TOKEN_FOR_USER, TOKEN_FOR_ALL, TOKEN_FOR_METRICS };
/* The scopes' names, up to a NULL. */
extern const char *const token_scopes[];

/* Tokens are kept in a file beside the database, so that one can be revoked while the database
 * cannot be written. */
struct tokens *tokens_create(const char *database, struct error *err);
void tokens_destroy(struct tokens *tokens);

/* Whether `secret` is that of a token; if so, *caller is its bearer. */
bool tokens_identify(struct tokens *tokens, const char *secret, struct caller *caller);

/* These answer as docs/reference/api.md says. `user` is NULL unless the token is for one. */
void tokens_issue(struct tokens *tokens, const char *name, enum token_scope scope, const char *user,
                  struct api_reply *reply);
void tokens_revoke(struct tokens *tokens, const char *name, struct api_reply *reply);
void tokens_list(struct tokens *tokens, struct api_reply *reply);
