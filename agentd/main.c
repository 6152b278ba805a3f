#include "agentd/private_agent.h"
#include "agentd/site_agent.h"
#include "common/log.h"

#include <signal.h>
#include <sys/resource.h>

static void prepare_process(void)
{
    /* A closed connection or a limit on file size must fail one write, not end the agent. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
}

int main(int argc, char **argv)
{
    struct agent_settings settings;
    struct error err;
    enum exit_status status;
    if (settings_read(&settings, argc, argv, &status, &err) == 0) {
        prepare_process();
        const int result = settings.results ? private_agent_run(&settings, &err)
                                            : site_agent_run(&settings, argc, argv, &err);
        status = result == 0 ? EXIT_DONE : EXIT_FAILED;
    }
    if (status != EXIT_DONE && *err.text)
        log_line("%s", err.text);
    settings_clear(&settings);
    return (int)status;
}
