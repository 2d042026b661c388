// Loaded with LD_PRELOAD. While the file $CLOCK_AHEAD is there, the time of day is a day ahead.
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    const char *file = clock == CLOCK_REALTIME ? getenv("CLOCK_AHEAD") : NULL;
    if (result == 0 && file && access(file, F_OK) == 0) time->tv_sec += 24 * 60 * 60;
    return result;
}
