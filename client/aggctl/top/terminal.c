/* terminal.c - the terminal must be put back however we end or stop.
 * Signals that ask for that are blocked and read from a descriptor, so they wait for a whole
 * redraw. A crash restores it from the handler. In the background, setting the modes stops us
 * (SIGTTOU) before anything is drawn. */
#include "client/aggctl/top/terminal.h"

#include "common/units.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

/* The alternate screen, no cursor, and no wrapping of long lines. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"

enum { REST_OF_KEY_MS = 50, ESCAPE = 033 };

static const int awaited[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2,
                              SIGALRM, SIGXCPU, SIGTSTP, SIGCONT, SIGWINCH};
static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

/* Static, for the handler's sake. */
static struct {
    struct termios usual_modes;
    sigset_t usual_mask;
    struct sigaction usual_actions[sizeof crashes / sizeof *crashes];
    int signals;
    int ending_signal;
    volatile sig_atomic_t is_taken;
} terminal;

static void give_back(void)
{
    if (!terminal.is_taken)
        return;
    terminal.is_taken = false;
    while (write(STDOUT_FILENO, LEAVE, strlen(LEAVE)) < 0 && errno == EINTR)
        continue;
    tcsetattr(STDIN_FILENO, TCSANOW, &terminal.usual_modes);
}

/* In the background we stop here, where `kill %1` must still work, and before we have taken the
 * modes of the shell's line editor for the usual ones. */
static int await_foreground(void)
{
    sigset_t ours;
    sigprocmask(SIG_SETMASK, &terminal.usual_mask, &ours);
    const int result = tcdrain(STDIN_FILENO);
    sigprocmask(SIG_SETMASK, &ours, NULL);
    return result;
}

static int take(void)
{
    if (!terminal.is_taken &&
        (await_foreground() != 0 || tcgetattr(STDIN_FILENO, &terminal.usual_modes) != 0))
        return -1;
    struct termios modes = terminal.usual_modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    if (tcsetattr(STDIN_FILENO, TCSANOW, &modes) != 0)
        return -1;
    terminal.is_taken = true;
    fputs(ENTER, stdout);
    return fflush(stdout);
}

static void restore_actions(void)
{
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++)
        sigaction(crashes[i], &terminal.usual_actions[i], NULL);
}

static void on_crash(int number)
{
    give_back();
    restore_actions();
    raise(number);
}

int terminal_open(struct error *err)
{
    static char buffer[1 << 16];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof awaited / sizeof *awaited; i++) {
        struct sigaction action;
        if (sigaction(awaited[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, awaited[i]);
    }
    sigprocmask(SIG_BLOCK, &set, &terminal.usual_mask);
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++)
        sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash},
                  &terminal.usual_actions[i]);
    terminal.signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (terminal.signals >= 0 && take() == 0)
        return 0;
    error_describe(err, "cannot use the terminal: %s; --count 1 prints plain text",
                   strerror(errno));
    terminal_close();
    return -1;
}

void terminal_disown(void)
{
    terminal.is_taken = false;
    restore_actions();
    if (terminal.signals >= 0)
        close(terminal.signals);
    sigprocmask(SIG_SETMASK, &terminal.usual_mask, NULL);
}

void terminal_close(void)
{
    give_back();
    terminal_disown();
    if (terminal.ending_signal)
        raise(terminal.ending_signal);
}

static enum terminal_event read_signal(void)
{
    struct signalfd_siginfo info;
    if (read(terminal.signals, &info, sizeof info) != sizeof info || info.ssi_signo == SIGWINCH)
        return EVENT_NONE;
    if (info.ssi_signo == SIGTSTP) {
        give_back();
        raise(SIGTSTP); /* it is delivered once take() unblocks it */
    } else if (info.ssi_signo != SIGCONT) {
        terminal.ending_signal = (int)info.ssi_signo;
        return EVENT_QUIT;
    }
    return take() == 0 ? EVENT_RESUMED : EVENT_QUIT;
}

static bool read_soon(char *byte)
{
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, REST_OF_KEY_MS) > 0 &&
           read(STDIN_FILENO, byte, 1) == 1;
}

/* What follows an escape. Terminals send either ESC [ A or ESC O A, so both read "[A". */
static void read_sequence(char *key, size_t size)
{
    if (!read_soon(&key[1]) || (key[1] != '[' && key[1] != 'O'))
        return;
    key[1] = '[';
    for (size_t i = 2; i + 1 < size && read_soon(&key[i]) && key[i] < '@'; i++)
        continue;
}

static enum terminal_event read_key(void)
{
    enum { KEYS_PER_EVENT = 3 };
    static const char *const keys[][KEYS_PER_EVENT] = {
        [EVENT_QUIT] = {"q", "Q"},
        [EVENT_UP] = {"k", "\033[A"},
        [EVENT_DOWN] = {"j", "\033[B"},
        [EVENT_PAGE_UP] = {"\033[5~"},
        [EVENT_PAGE_DOWN] = {" ", "\033[6~"},
        [EVENT_HOME] = {"g", "\033[H", "\033[1~"},
        [EVENT_END] = {"G", "\033[F", "\033[4~"},
        [EVENT_OPEN] = {"\n", "\r", "\033[C"},
        [EVENT_BACK] = {"\033", "\033[D"},
        [EVENT_SORT] = {"s"},
        [EVENT_REFRESH] = {"r"},
    };
    char key[16] = "";
    if (read(STDIN_FILENO, key, 1) != 1)
        return EVENT_QUIT;
    if (*key == ESCAPE)
        read_sequence(key, sizeof key);
    for (size_t event = 0; event < sizeof keys / sizeof *keys; event++)
        for (size_t i = 0; i < KEYS_PER_EVENT && keys[event][i]; i++)
            if (strcmp(key, keys[event][i]) == 0)
                return (enum terminal_event)event;
    return EVENT_NONE;
}

enum terminal_event terminal_wait(int fd, uint64_t timeout_ns)
{
    struct pollfd watched[] = {
        {terminal.signals, POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}, {fd, POLLIN, 0}};
    const struct timespec timeout = {(time_t)(timeout_ns / NS_PER_S),
                                     (long)(timeout_ns % NS_PER_S)};
    if (ppoll(watched, sizeof watched / sizeof *watched, &timeout, NULL) <= 0)
        return EVENT_NONE;
    return watched[0].revents ? read_signal() : watched[1].revents ? read_key() : EVENT_READABLE;
}

/* A line is erased before it is written: afterwards, that would take a full line's last letter. */
void terminal_draw(const char *text, size_t lines)
{
    for (size_t line = 1; line <= lines; line++) {
        const size_t length = strcspn(text, "\n");
        printf("\033[%zuH\033[K%.*s", line, (int)length, text);
        text += length + (text[length] != '\0');
    }
    fflush(stdout);
}
