// Loaded with LD_PRELOAD. Whenever a file is synced, copies it into the folder $SYNCED, which therefore holds what a
// disk is sure to have after a power cut. A synced folder leaves an empty file.
//
// Each sync also adds a byte to the file `count` there, and first waits for as long as the file `hold` is there.
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void copy(int file, int folder, const char *name) {
    char partial[PATH_MAX], bytes[1 << 16];
    snprintf(partial, sizeof partial, "partial-%d-%d", getpid(), file);
    int target = openat(folder, partial, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    // It reads through the caller's descriptor, because closing another would drop SQLite's locks on the file.
    ssize_t length;
    for (off_t offset = 0; (length = pread(file, bytes, sizeof bytes, offset)) > 0; offset += length) {
        if (write(target, bytes, length) != length) abort();
    }
    close(target);
    renameat(folder, partial, folder, name);
}

int fsync(int file) {
    char link[64], path[PATH_MAX] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    int folder = open(getenv("SYNCED"), O_RDONLY | O_DIRECTORY);
    int count = openat(folder, "count", O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (readlink(link, path, sizeof path - 1) < 0 || write(count, ".", 1) != 1) abort();
    while (faccessat(folder, "hold", F_OK, 0) == 0) usleep(10000);
    copy(file, folder, strrchr(path, '/') + 1);
    close(count);
    close(folder);
    return 0;
}

int fdatasync(int file) {
    return fsync(file);
}
