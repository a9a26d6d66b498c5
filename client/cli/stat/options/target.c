#include "client/cli/stat/options/target.h"

#include "client/cli/perf_link.h"
#include "client/cli/stat/options/cgroup_patterns.h"
#include "client/ui/output.h"
#include "client/ui/users.h"
#include "common/json_writer.h"

struct ids {
    pid_t *items;
    size_t count;
};

static void ids_done(struct ids *ids) {
    free(ids->items);
}

static void ids_add(struct ids *ids, pid_t id) {
    for (size_t i = 0; i < ids->count; i++)
        if (ids->items[i] == id)
            return;
    *APPEND(ids->items, ids->count) = id;
}

static int take_tasks(struct target *target, const struct strings *words, struct error *error) {
    const bool threads = target->kind == TARGET_THREADS;
    AUTO(ids_done) struct ids tasks = {0};
    for (size_t i = 0; i < words->count; i++) {
        const int id = processes_add(&target->processes, words->items[i], threads, error);
        if (id < 0)
            return id;
        ids_add(&tasks, id);
    }

    json_put_uint(&target->parameters, "pidfds", target->processes.pidfds.count);
    if (threads) {
        json_open_array(&target->parameters, "threads");
        for (size_t i = 0; i < tasks.count; i++)
            json_put_int(&target->parameters, NULL, tasks.items[i]);
        json_close_array(&target->parameters);
    }
    return 0;
}

static int take_user(struct target *target, const struct strings *words, struct error *error) {
    if (words->count > 1)
        return error_set(error, -EINVAL, "-u takes one user");
    uint32_t uid;
    const int r = user_parse(words->items[0], &uid, error);
    if (r == 0)
        json_put_uint(&target->parameters, "uid", uid);
    return r;
}

static int take_units(struct target *target, const struct strings *words, struct error *error) {
    if (strings_contain(words, ""))
        return error_set(error, -EINVAL, "the list of units is empty");
    AUTO(strings_done) struct strings distinct = {0};
    for (size_t i = 0; i < words->count; i++)
        if (!strings_contain(&distinct, words->items[i]))
            strings_add(&distinct, words->items[i]);
    json_put_strings(&target->parameters, "units", distinct.items, distinct.count);
    return 0;
}

/* The first that is given counts. */
static const struct {
    const char *option, *title;
    enum target_kind kind;
    int (*take)(struct target *target, const struct strings *words, struct error *error);
} named_targets[] = {
    {"pid", "process id", TARGET_PROCESSES, take_tasks},
    {"tid", "thread id", TARGET_THREADS, take_tasks},
    {"uid", "user", TARGET_USER, take_user},
    {"unit", "unit", TARGET_CGROUPS, take_units},
};

/* perf forgets all but the last of a repeated list, where perfcount adds them up. */
static struct arguments lists_that_count(const struct arguments *arguments, const char *name) {
    struct arguments lists = *arguments;
    while (called_as_perf() && arguments_count(&lists, name) > 1) {
        lists.items++;
        lists.count--;
    }
    return lists;
}

static int take_named(struct target *target, const struct arguments *arguments, struct error *error) {
    for (size_t i = 0; i < ARRAY_SIZE(named_targets); i++) {
        const struct arguments lists = lists_that_count(arguments, named_targets[i].option);
        AUTO(strings_done) struct strings words = {0};
        arguments_collect(&lists, named_targets[i].option, WORD_SEPARATORS, &words);
        if (words.count == 0)
            continue;
        AUTO_FREE char *list = strings_join(&words, ",");
        target->title = xasprintf("%s '%s'", named_targets[i].title, list);
        target->kind = named_targets[i].kind;
        strings_sort(&words);
        return named_targets[i].take(target, &words, error);
    }
    return 0;
}

static char *name_cpus(const char *cpus) {
    return cpus ? xasprintf("'CPU(s) %s'", cpus) : xstrdup("'system wide'");
}

static int take_cgroups(struct target *target, const struct arguments *arguments, const struct settings *settings,
                        struct error *error) {
    const struct arguments lists = lists_that_count(arguments, "for-each-cgroup");
    strings_add_all(&target->cgroups, &settings->events.cgroups);
    for (size_t i = 0; i < lists.count; i++) {
        const int r = streq(lists.items[i].option->name, "for-each-cgroup")
                          ? cgroup_patterns_expand(lists.items[i].value, &target->cgroups, error)
                          : 0;
        if (r < 0)
            return r;
    }
    if (target->cgroups.count == 0)
        return 0;

    AUTO_FREE char *list = strings_join(&target->cgroups, ",");
    const bool cgroups_alone = !called_as_perf() && !settings_need_daemon(settings, SIDE_MACHINE);
    target->kind = TARGET_CGROUPS;
    target->title = cgroups_alone ? xasprintf("cgroup '%s'", list) : name_cpus(target->cpus);
    json_put_strings(&target->parameters, "cgroups", target->cgroups.items, target->cgroups.count);
    return 0;
}

static void take_machine(struct target *target, const struct settings *settings) {
    target->title = name_cpus(target->cpus);
    if (settings_split_by(settings, "thread") && !target->cpus && !settings->by_cgroup) {
        target->kind = TARGET_ALL_THREADS;
        json_put_bool(&target->parameters, "all_processes", true);
    } else {
        target->kind = TARGET_CPUS;
        json_put_string(&target->parameters, "cpus", target->cpus ?: "all");
    }
}

static void take_command(struct target *target, const struct arguments *arguments) {
    const struct strings words = {arguments->operands, arguments->n_operands};
    AUTO_FREE char *line = strings_join(&words, " ");
    target->title = xasprintf("'%s'", line);
    json_put_uint(&target->parameters, "pidfds", 1);
    json_put_bool(&target->parameters, "on_exec", true);
}

static int check_split(const struct target *target, const char *by, struct error *error) {
    const bool tasks = target->kind != TARGET_CPUS && target->kind != TARGET_CGROUPS;
    const bool threads = by && streq(by, "thread");
    if (!by || (threads ? tasks && target->kind != TARGET_COMMAND : !tasks))
        return 0;
    if (!threads)
        return error_set(error, -EINVAL, "a line for each %s needs whole CPUs to be measured: add -a or -C", by);
    return error_set(error, -EINVAL,
                     "--per-thread needs running tasks to be measured: use -p, -t or -u, or -a with no -C or cgroup");
}

int target_init(struct target *target, const struct arguments *arguments, const struct settings *settings,
                struct error *error) {
    target->cpus = arguments_value(arguments, "cpu");
    int r = take_named(target, arguments, error);
    if (r == 0)
        r = take_cgroups(target, arguments, settings, error);
    if (r < 0)
        return r;

    const bool whole_cpus = target->cpus || arguments_have(arguments, "all-cpus");
    if (target->kind == TARGET_CGROUPS)
        json_put_optional(&target->parameters, "cpus", target->cpus);
    else if (target->kind == TARGET_COMMAND && (whole_cpus || !settings->command || settings->by_cgroup))
        take_machine(target, settings);
    else if (target->kind == TARGET_COMMAND)
        take_command(target, arguments);
    else if (whole_cpus && !settings->quiet)
        output_notice("-a and -C are ignored, as tasks are counted wherever they run");
    return check_split(target, settings->by, error);
}

void target_done(struct target *target) {
    free(target->title);
    buffer_done(&target->parameters);
    wire_fds_done(&target->processes.pidfds);
    strings_done(&target->cgroups);
}
