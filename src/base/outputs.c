/* Every output is first written beside its place. Only then are they renamed in, each old file under a second
 * name until all have succeeded, so that a failure can be undone. */
#include "base/outputs.h"

#include "base/descriptor.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

/* The path with its folder made real, or NULL with errno set. */
static char *in_real_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    char *folder = slash ? strndup(path, (size_t)(slash + 1 - path)) : strdup(".");
    char *real = folder ? kiln__path_real(folder) : NULL;
    kiln__text whole = {0};
    if (real)
        kiln__text_printf(&whole, "%s/%s", strcmp(real, "/") != 0 ? real : "", slash ? slash + 1 : path);
    free(folder);
    free(real);
    return real ? kiln__text_take(&whole) : NULL;
}

static int folder_length(const char *absolute) { return (int)(strrchr(absolute, '/') + 1 - absolute); }

/* Unlike realpath, it follows a link to a file that does not exist yet. */
static char *follow_links(const char *path) {
    char *place = in_real_folder(path);
    for (int i = 0; place && i < MOST_LINKS; i++) {
        char target[PATH_MAX] = "";
        if (readlink(place, target, sizeof target - 1) < 0)
            break;
        kiln__text next = {0};
        kiln__text_printf(&next, "%.*s%s", target[0] == '/' ? 0 : folder_length(place), place, target);
        free(place);
        place = next.failed ? NULL : in_real_folder(next.data);
        kiln__text_free(&next);
    }
    return place;
}

static bool folder_is_writable(const char *place) {
    char *folder = strndup(place, (size_t)folder_length(place));
    bool writable = folder && access(folder, W_OK | X_OK) == 0;
    free(folder);
    return writable;
}

char *kiln__output_resolve(const char *path) {
    struct stat about;
    bool exists = stat(path, &about) == 0;
    char *place = NULL;
    if (exists && S_ISDIR(about.st_mode)) {
        errno = EISDIR;
    } else if (exists ? access(path, W_OK) == 0 : errno == ENOENT && *path) {
        bool in_place = exists && !S_ISREG(about.st_mode);
        place = in_place ? strdup(path) : follow_links(path);
        if (place && (in_place || folder_is_writable(place)))
            return place;
    }
    kiln__fail_file("write", path);
    free(place);
    return NULL;
}

typedef struct change {
    char *staged; /* the new contents; NULL for what is written in place */
    char *backup; /* the old ones; NULL if there were none */
    bool disturbed;
} change;

static kiln_status stage(const kiln__output *output, change *step) {
    struct stat old;
    bool exists = stat(output->path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return KILN_OK;
    step->staged = kiln__file_stage(output->path, 2, (kiln__span[]){output->header, output->body}, exists);
    if (!step->staged)
        return kiln__last_status();
    if (!exists)
        return KILN_OK;
    /* Where the old group cannot be kept, its rights must not pass to another. */
    bool same_group =
        chown(step->staged, old.st_uid, old.st_gid) == 0 || chown(step->staged, -1, old.st_gid) == 0;
    chmod(step->staged, old.st_mode & (same_group ? 0777 : 0707));
    kiln__text backup = {0};
    kiln__text_printf(&backup, "%s.old", step->staged);
    step->backup = kiln__text_take(&backup);
    return step->backup ? KILN_OK : KILN_ERROR_MEMORY;
}

static kiln_status write_in_place(const kiln__output *output) {
    int file = kiln__descriptor_open(output->path, O_WRONLY, 0);
    bool written = file >= 0 && kiln__descriptor_write(file, output->header.start, output->header.length) &&
                   kiln__descriptor_write(file, output->body.start, output->body.length);
    kiln_status status = written ? KILN_OK : kiln__fail_file("write", output->path);
    if (file >= 0)
        close(file);
    return status;
}

static kiln_status commit(const char *path, change *step) {
    if (step->backup && link(path, step->backup) != 0) {
        /* Some file systems have no hard links. */
        if (rename(path, step->backup) != 0)
            return kiln__fail_file("replace", path);
        step->disturbed = true;
    }
    if (rename(step->staged, path) != 0)
        return kiln__fail_file("replace", path);
    step->disturbed = true;
    return KILN_OK;
}

static void finish(const char *path, change *step, bool undo) {
    if (undo && step->disturbed && !step->backup)
        unlink(path);
    else if (undo && step->disturbed && rename(step->backup, path) != 0)
        kiln__fail(KILN_ERROR_FILE, "%s; the earlier %s is now %s", kiln_error(), path, step->backup);
    else if (step->backup)
        unlink(step->backup);
    if (step->staged)
        unlink(step->staged);
    free(step->staged);
    free(step->backup);
}

kiln_status kiln__outputs_replace(size_t count, const kiln__output *outputs) {
    change *steps = calloc(count + 1, sizeof *steps);
    if (!steps)
        return kiln__fail_memory();
    kiln_status status = KILN_OK;
    for (size_t i = 0; i < count && status == KILN_OK; i++)
        status = stage(&outputs[i], &steps[i]);
    for (size_t i = 0; i < count && status == KILN_OK; i++)
        if (!steps[i].staged)
            status = write_in_place(&outputs[i]);
    for (size_t i = 0; i < count && status == KILN_OK; i++)
        if (steps[i].staged)
            status = commit(outputs[i].path, &steps[i]);
    for (size_t i = count; i-- > 0;)
        finish(outputs[i].path, &steps[i], status != KILN_OK);
    free(steps);
    return status;
}
