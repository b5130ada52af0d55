/* Each line goes to the standard error stream in one write, so lines from several threads stay whole. */
#include "base/log.h"

#include "base/descriptor.h"
#include "base/system.h"
#include "base/thread.h"

#include <string.h>
#include <unistd.h>

#define CHOICES "use compile, cache, plan, launch, api or all"

enum { ALWAYS_ON = 1U << KILN__LOG_NOTICE | 1U << KILN__LOG_PROFILE, ALL_TOPICS = KILN__ONE_OBSERVER - 1 };

static const char *const topic_names[KILN__TOPIC_COUNT] = {"notice", "profile", "compile", "cache",
                                                           "plan",   "launch",  "api"};

atomic_uint kiln__topics_on = ALWAYS_ON;

/* The lock is held while the callback runs. */
static kiln__mutex lock = KILN__MUTEX_INIT;
static _Atomic(kiln_log_callback *) listener;
static void *listener_data;
static atomic_bool topics_chosen;
static _Thread_local bool in_callback;

static void renew_lock(void) { kiln__mutex_init(&lock); }
__attribute__((constructor)) static void survive_forks(void) { kiln__at_fork_in_child(renew_lock); }

static unsigned topics_named(kiln__span word) {
    if (kiln__span_is(word, "all"))
        return ALL_TOPICS;
    for (unsigned topic = 0; topic < KILN__TOPIC_COUNT; topic++)
        if (kiln__span_is(word, topic_names[topic]))
            return 1U << topic;
    return 0;
}

/* `unknown` gets the last word that is no topic. */
static unsigned read_topics(const char *next, kiln__span *unknown) {
    static const char separators[] = ", :;\t\r\n";
    unsigned topics = ALWAYS_ON;
    while (next && *next) {
        kiln__span word = {next, strcspn(next, separators)};
        if (word.length > 0 && !topics_named(word))
            *unknown = word;
        topics |= topics_named(word);
        next += word.length + strspn(next + word.length, separators);
    }
    return topics;
}

static void set_topics(unsigned topics) {
    unsigned word = kiln__topics_on;
    while (!atomic_compare_exchange_weak(&kiln__topics_on, &word, (word & ~(unsigned)ALL_TOPICS) | topics)) {
    }
}

void kiln__log_configure(void) {
    if (topics_chosen)
        return;
    kiln__span unknown = {0};
    set_topics(read_topics(kiln__environment("KILN_LOG"), &unknown));
    if (unknown.length)
        kiln__log(KILN__LOG_NOTICE, "KILN_LOG has no topic '%.*s'; " CHOICES, KILN__SPAN(unknown));
}

kiln_status kiln_log_to(const char *topics, kiln_log_callback *callback, void *user) {
    kiln__span unknown = {0};
    unsigned chosen = read_topics(topics, &unknown);
    if (unknown.length)
        return kiln__fail(KILN_ERROR_ARGUMENT, "kiln_log_to: there is no topic '%.*s'; " CHOICES,
                          KILN__SPAN(unknown));
    if (in_callback)
        return kiln__fail(KILN_ERROR_ARGUMENT, "kiln_log_to: the log's callback must not call kiln");
    kiln__lock(&lock);
    listener = callback;
    listener_data = user;
    topics_chosen = topics != NULL;
    if (topics)
        set_topics(chosen);
    kiln__unlock(&lock);
    kiln__log_configure();
    return KILN_OK;
}

/* False if nobody listens. */
static bool tell_listener(kiln__topic topic, const char *message) {
    if (!listener)
        return false;
    kiln__lock(&lock);
    kiln_log_callback *callback = listener;
    in_callback = true;
    if (callback)
        callback(listener_data, topic_names[topic], message);
    in_callback = false;
    kiln__unlock(&lock);
    return callback != NULL;
}

void kiln__log(kiln__topic topic, const char *format, ...) {
    if (!kiln__logging(topic) || in_callback)
        return;
    kiln__text line = {0};
    kiln__text_printf(&line, "kiln: %s ", topic_names[topic]);
    size_t opening = line.length;
    va_list args;
    va_start(args, format);
    kiln__text_vprintf(&line, format, args);
    va_end(args);
    if (!line.failed && line.data[line.length - 1] == '\n')
        line.data[--line.length] = '\0';
    if (!line.failed && !tell_listener(topic, line.data + opening)) {
        line.data[line.length] = '\n';
        kiln__descriptor_write(STDERR_FILENO, line.data, line.length + 1);
    }
    kiln__text_free(&line);
}
