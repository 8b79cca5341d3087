/* Each way to start a program, with no variables left. The first argument is its path. */
#include "scenario.h"

#include <spawn.h>

#define PROGRAM arguments[0]
#define SCRIPT "sleep 3600; date +%T; echo $0 $*"
#define LIST "sh", "-c", SCRIPT, "a", "b", "c", "d", "e"

static char *list[] = {LIST, NULL}, *nothing[] = {NULL};

SCENARIO(execve) { say_result(execve(PROGRAM, list, nothing)); }
SCENARIO(execve_with_null) { say_result(execve(PROGRAM, list, NULL)); }
SCENARIO(execvpe) { say_result(execvpe(basename(PROGRAM), list, nothing)); }
SCENARIO(execv) { say_result(clearenv() ?: execv(PROGRAM, list)); }
SCENARIO(execvp) { say_result(clearenv() ?: execvp(basename(PROGRAM), list)); }
SCENARIO(execl) { say_result(clearenv() ?: execl(PROGRAM, LIST, NULL)); }
SCENARIO(execlp) { say_result(clearenv() ?: execlp(basename(PROGRAM), LIST, NULL)); }
SCENARIO(execle) { say_result(execle(PROGRAM, LIST, NULL, nothing)); }
SCENARIO(execve_by_number) { say_result(syscall(SYS_execve, PROGRAM, list, nothing)); }
SCENARIO(fexecve) { say_result(fexecve(open(PROGRAM, O_RDONLY), list, nothing)); }

SCENARIO(execve_with_many_variables) {
    static char *many[5001];
    for (int index = 0; index < 5000; index++) {
        CHECK(asprintf(&many[index], "V%d=1", index) > 0);
    }
    say_result(execve(PROGRAM, list, many));
}

static void reap(int code) { code ? say_code(code) : (void)wait(NULL); }

SCENARIO(posix_spawn) { reap(posix_spawn(NULL, PROGRAM, NULL, NULL, list, nothing)); }
SCENARIO(posix_spawnp) { reap(posix_spawnp(NULL, basename(PROGRAM), NULL, NULL, list, nothing)); }

SCENARIO(vfork) {
    static volatile int code;
    if (vfork() == 0) {
        execve(PROGRAM, list, nothing);
        code = errno;
        _exit(1);
    }
    reap(code);
}

static char *command(void) {
    char *text;
    CHECK(clearenv() == 0 && asprintf(&text, "exec %s -c '%s' a b c d e", PROGRAM, SCRIPT) > 0);
    return text;
}

SCENARIO(system) { reap(system(command()) ? EPERM : 0); }
SCENARIO(popen) { reap(pclose(popen(command(), "w")) ? EPERM : 0); }
