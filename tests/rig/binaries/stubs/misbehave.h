/* The ways in which a vendor's library goes wrong as it starts. Include it after facts.h. */
#include <signal.h>

enum { NONSENSE = -559038737 };

/* Returns the status that "garbage" gives in place of the true one, else 0. */
static int misbehave(void) {
    static const char garbage[] = "\xff\xfe\x1b[31m[/bold]{\"status\": \0\x01\n42\nno end of line";
    const char *how = fact("misbehave");
    if (!strcmp(how, "crash"))
        raise(SIGSEGV);
    if (!strcmp(how, "hang")) { /* deaf to polite signals, and with a child of its own */
        signal(SIGTERM, SIG_IGN);
        signal(SIGINT, SIG_IGN);
        if (fork() >= 0)
            for (;;)
                pause();
    }
    for (int descriptor = 1; *how && descriptor <= 2; descriptor++)
        if (write(descriptor, garbage, sizeof garbage - 1) < 0)
            break;
    return strcmp(how, "garbage") ? 0 : NONSENSE;
}
