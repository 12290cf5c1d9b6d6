// Preloaded, this makes every file system one with no locks, like NFS with no lock daemon.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(default)

int fcntl(int descriptor, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void* argument = va_arg(rest, void*);
    va_end(rest);
    if (command != F_SETLK && command != F_SETLKW && command != F_GETLK) {
        return (int)syscall(SYS_fcntl, descriptor, command, argument);
    }
    errno = ENOLCK;
    return -1;
}

int fcntl64(int descriptor, int command, ...) __attribute__((alias("fcntl")));

int flock(int descriptor, int operation) {
    errno = descriptor >= 0 && operation != 0 ? ENOLCK : EINVAL;
    return -1;
}
