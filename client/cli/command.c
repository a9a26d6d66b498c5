#include "client/cli/command.h"

#include "client/ui/output.h"

int invocation_connect(struct invocation *invocation) {
    if (invocation->connection.open)
        return 0;
    return connection_open(&invocation->connection, invocation->socket, &invocation->error);
}

int invocation_call(struct invocation *invocation, const char *method, const struct buffer *parameters,
                    json_object **ret) {
    int r = invocation_connect(invocation);
    if (r == 0)
        r = connection_call(&invocation->connection, method, parameters, ret, &invocation->error);
    const char *problem = r == 0 && ret ? field_text(*ret, "archive_problem") : NULL;
    if (problem && !invocation->has_told_of_archive)
        output_notice("this is from memory alone, as the archive cannot be used: %s", problem);
    invocation->has_told_of_archive |= problem != NULL;
    return r;
}

int invocation_print(struct invocation *invocation, json_object *reply,
                     void (*render)(struct buffer *out, const json_object *reply)) {
    AUTO(buffer_done) struct buffer out = {0};
    if (arguments_have(&invocation->arguments, "json"))
        output_add_json(&out, reply);
    else
        render(&out, reply);
    return output_flush(&out, STDOUT_FILENO, &invocation->error);
}

int invocation_delegate(struct invocation *invocation, const char *program, const char *libraries) {
    char **argv = invocation->arguments.operands - 1;
    argv[0] = (char *)program;
    if (invocation->socket)
        setenv("PERFCOUNT_SOCKET", invocation->socket, true);

    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (self) {
        AUTO_FREE char *beside = xasprintf("%.*s%s", (int)(basename(self) - self), self, program);
        execv(beside, argv);
    }
    execvp(program, argv);
    return error_set(&invocation->error, -ENOENT, "cannot run %s: %m; it is built only with %s", program, libraries);
}
