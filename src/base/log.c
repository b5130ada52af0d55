/* Each line goes to the standard error stream in one write, so lines from several threads stay whole. */
#include "base/log.h"

#include "base/descriptor.h"
#include "base/system.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static const char *const topic_names[] = {"notice", "compile", "cache", "plan", "launch", "api"};
enum { TOPIC_COUNT = sizeof topic_names / sizeof *topic_names };

atomic_uint kiln__topics_on = 1U << KILN__LOG_NOTICE;

static unsigned topics_named(kiln__span word) {
    if (kiln__span_is(word, "all"))
        return ~0U;
    for (unsigned topic = 0; topic < TOPIC_COUNT; topic++)
        if (kiln__span_is(word, topic_names[topic]))
            return 1U << topic;
    kiln__log(KILN__LOG_NOTICE, "KILN_LOG has no topic '%.*s'; use compile, cache, plan, launch, api or all",
              KILN__SPAN(word));
    return 0;
}

void kiln__log_configure(void) {
    static const char separators[] = ", :;\t\r\n";
    unsigned topics = 1U << KILN__LOG_NOTICE;
    const char *next = kiln__environment("KILN_LOG");
    while (next && *next) {
        kiln__span word = {next, strcspn(next, separators)};
        if (word.length > 0)
            topics |= topics_named(word);
        next += word.length + strspn(next + word.length, separators);
    }
    atomic_store_explicit(&kiln__topics_on, topics, memory_order_relaxed);
}

void kiln__log(kiln__topic topic, const char *format, ...) {
    if (!kiln__logging(topic))
        return;
    kiln__text line = {0};
    kiln__text_printf(&line, "kiln: %s ", topic_names[topic]);
    va_list args;
    va_start(args, format);
    kiln__text_vprintf(&line, format, args);
    va_end(args);
    kiln__text_add(&line, "\n");
    if (!line.failed)
        kiln__descriptor_write(STDERR_FILENO, line.data, line.length);
    kiln__text_free(&line);
}
