#include "base/signals.h"

#include "base/descriptor.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP, 0}, crashes[] = {SIGSEGV, SIGBUS, 0};

/* Without a handler, it puts back what the last one replaced. */
static void handle(const int *signals, void (*handler)(int), int flags) {
    static struct sigaction replaced[NSIG];
    const struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    for (; *signals; signals++)
        sigaction(*signals, handler ? &action : &replaced[*signals], handler ? &replaced[*signals] : NULL);
}

static volatile sig_atomic_t held;

static void hold(int number) { held = number; }

void kiln__interrupts_hold(void) {
    handle(interrupts, hold, SA_RESETHAND);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

void kiln__interrupts_resume(void) {
    handle(interrupts, NULL, 0);
    if (held)
        raise(held);
}

static const char *_Atomic explanation;

/* Of several threads that crash, the first speaks. */
static void explain(int number) {
    (void)number;
    const char *message = atomic_exchange(&explanation, NULL);
    while (!message)
        pause();
    kiln__descriptor_write(STDERR_FILENO, message, strlen(message));
    _exit(1);
}

void kiln__crashes_explain(const char *message) {
    if (message)
        explanation = message;
    handle(crashes, message ? explain : NULL, 0);
}
