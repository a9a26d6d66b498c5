#include "events/tables/loader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "events/tables/entries.h"
#include "events/tables/mapfile.h"
#include "host/hardware/pmu_traits.h"
#include "host/hardware/processor.h"
#include "host/sysfs.h"

enum {
    MOST_FILE_BYTES = 32 << 20,
    MOST_PATHS = 4096,
    SYS_DEPTH = 3 /* as in arm64/VENDOR/SOC/sys */
};

struct loader {
    const struct tables_source *source;
    struct loaded_tables *loaded;
    struct processor processor;
    struct entry_reader reader;
    size_t n_paths;
};

/* The tables decide which codes ordinary users may count. Linux's own source archives give root's group write access.
 */
static bool is_trusted(const struct loader *loader, const struct stat *status) {
    return (status->st_uid == 0 || status->st_uid == loader->source->owner) && !(status->st_mode & S_IWOTH) &&
           (!(status->st_mode & S_IWGRP) || status->st_gid == 0 || status->st_uid != 0);
}

/* A descriptor of a file or folder that can be trusted, or -1 with a fault. */
static int open_trusted(struct loader *loader, const char *path, struct stat *ret_status) {
    struct strings *faults = &loader->loaded->faults;
    if (++loader->n_paths > MOST_PATHS) {
        if (loader->n_paths == MOST_PATHS + 1)
            strings_addf(faults, "%s: the tables have more than %d files and folders", path, MOST_PATHS);
        return -1;
    }

    AUTO_CLOSE int fd = sysfs_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, ret_status) < 0) {
        strings_addf(faults, "%s: cannot be read: %m", path);
    } else if (!S_ISREG(ret_status->st_mode) && !S_ISDIR(ret_status->st_mode)) {
        strings_addf(faults, "%s: is neither a file nor a folder", path);
    } else if (!is_trusted(loader, ret_status)) {
        strings_addf(faults,
                     "%s: is not trusted, as %s, and event tables say what ordinary users may count; make it root's, "
                     "with chown -R root: and chmod -R go-w",
                     path, ret_status->st_uid != 0 ? "root does not own it" : "others than root can write it");
    } else {
        if (!(ret_status->st_mode & S_IROTH) && !loader->loaded->private_path)
            loader->loaded->private_path = xstrdup(path);
        return take_fd(&fd);
    }
    return -1;
}

static char *read_text(struct loader *loader, const char *path, struct buffer *contents) {
    struct stat status;
    AUTO_CLOSE int fd = open_trusted(loader, path, &status);
    if (fd < 0)
        return NULL;
    AUTO(error_done) struct error error = {0};
    char *text =
        json_file_read(status.st_size > MOST_FILE_BYTES ? -EFBIG : fd, path, MOST_FILE_BYTES, contents, &error);
    if (!text)
        strings_add(&loader->loaded->faults, error.message);
    return text;
}

/* A file is taken whole or not at all. */
static void read_file(struct loader *loader, const char *path, json_file_visitor *visit) {
    struct entry_reader *reader = &loader->reader;
    AUTO(buffer_done) struct buffer contents = {0};
    AUTO(error_done) struct error error = {0};
    const struct table_contents before = *reader->contents;
    const char *text = read_text(loader, path, &contents);
    reader->is_full = reader->has_stray_value = false;
    if (!text)
        return;

    if (json_file_visit(text, path, visit, reader, &error) == 0 && reader->has_stray_value)
        error_format(&error, "%s: not in perf's format, a [list] of events and metrics", path);
    else if (reader->is_full)
        error_format(&error, "%s: with it the tables have over %d events or %d metrics", path, MOST_TABLE_EVENTS,
                     MOST_TABLE_METRICS);
    if (error.message) {
        strings_add(&loader->loaded->faults, error.message);
        table_contents_revert(reader->contents, &before);
    }
}

/* Whoever can write to a folder on the way could put another processor's in the place of PATH. */
static bool is_trusted_way(struct loader *loader, const char *path) {
    for (const char *slash = path + strlen(tables_source_path(loader->source)); (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = xstrndup(path, (size_t)(slash - path));
        struct stat status;
        AUTO_CLOSE int fd = open_trusted(loader, folder, &status);
        if (fd < 0)
            return false;
    }
    return true;
}

static void list_folder(struct loader *loader, const char *folder, struct strings *names) {
    struct stat status;
    AUTO_CLOSE int fd = is_trusted_way(loader, folder) ? open_trusted(loader, folder, &status) : -1;
    const int r = fd < 0 ? 0 : sysfs_list("", names, "%s", folder);
    if (r < 0)
        strings_addf(&loader->loaded->faults, "%s: cannot be read: %s", folder, strerror(-r));
}

/* The topic of virtual-memory.json is "virtual memory". */
static char *name_topic(const char *file) {
    char *topic = xstrndup(file, strcspn(file, "."));
    for (char *dash = topic; (dash = strchr(dash, '-'));)
        *dash = ' ';
    return topic;
}

static void read_folder(struct loader *loader, const char *folder, json_file_visitor *visit) {
    AUTO(strings_done) struct strings names = {0};
    list_folder(loader, folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, names.items[i]), *topic = name_topic(names.items[i]);
        loader->reader.topic = topic;
        if (names.items[i][0] != '.' && text_ends_with(path, ".json"))
            read_file(loader, path, text_ends_with(path, "metricgroups.json") ? entry_read_groups : visit);
        loader->reader.topic = NULL;
    }
}

/* Folders named `sys` describe devices, and are in no mapfile. */
static void read_sys_folders(struct loader *loader, const char *folder, unsigned depth) {
    AUTO(strings_done) struct strings names = {0};
    sysfs_list("", &names, "%s", folder);
    for (size_t i = 0; i < names.count && loader->n_paths <= MOST_PATHS; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, names.items[i]);
        if (names.items[i][0] == '.' || text_ends_with(path, ".json") || !sysfs_exists("", "%s/", path))
            continue;
        loader->n_paths++;
        if (streq(names.items[i], "sys"))
            read_folder(loader, path, entry_read);
        else if (depth > 1)
            read_sys_folders(loader, path, depth - 1);
    }
}

static void note_absence(struct loader *loader, char *absence) {
    free(loader->loaded->absence);
    loader->loaded->absence = absence;
}

static void read_processor(struct loader *loader, const char *arch, const char *mapfile, const char *cpuid) {
    AUTO_FREE char *path = xasprintf("%s/mapfile.csv", arch), *text = xstrdup(mapfile);
    AUTO(strings_done) struct strings bad_rows = {0};
    const char *picked = mapfile_pick(text, path, cpuid, &bad_rows);
    AUTO_FREE char *folder = xasprintf("%s/%s", arch, picked ?: "");
    /* A bad row may have been this processor's, and a later catch-all row would then give it another's events. */
    if (bad_rows.count > 0 && !strings_contain(&loader->loaded->faults, bad_rows.items[0]))
        strings_add(&loader->loaded->faults, bad_rows.items[0]);
    if (bad_rows.count > 0)
        return;

    if (!picked)
        note_absence(loader,
                     xasprintf("%s has no row for this processor, %s; use the tables of a later Linux", path, cpuid));
    else if (!sysfs_exists("", "%s", folder))
        note_absence(loader, xasprintf("%s, the folder for this processor (%s), is missing", folder, cpuid));
    else
        read_folder(loader, folder, entry_read);
}

/* On Arm each core PMU has a processor of its own. */
static void read_processors(struct loader *loader, const char *arch, const char *mapfile) {
    const char *root = loader->source->root;
    const struct pmu_list *pmus = loader->reader.pmus;
    if (!streq(loader->processor.arch, "arm64") || pmus->n_cores < 2) {
        AUTO_FREE char *cpuid = processor_mapfile_id(&loader->processor, root);
        read_processor(loader, arch, mapfile, cpuid);
        return;
    }
    PMU_FOREACH(pmu, pmus) {
        struct cpuset cpus;
        if (pmu->kind != PMU_CORE || pmu_read_cpus(root, pmu->name, &cpus) < 0)
            continue;
        AUTO_FREE char *midr = processor_read_midr(root, &cpus);
        loader->reader.core_pmu = pmu->name;
        read_processor(loader, arch, mapfile, midr ?: "");
    }
    loader->reader.core_pmu = NULL;
}

static void read_pmu_events(struct loader *loader, const char *top) {
    AUTO_FREE char *arch = xasprintf("%s/arch/%s", top, loader->processor.arch ?: "unknown");
    if (!sysfs_exists("", "%s/arch/", top)) {
        strings_addf(&loader->loaded->faults,
                     "%s: has no folder arch; name the folder tools/perf/pmu-events of Linux's source, or a copy of it",
                     top);
    } else if (!loader->processor.arch || !sysfs_exists("", "%s", arch)) {
        note_absence(loader, xasprintf("%s, the folder for this architecture, is missing", arch));
    } else {
        AUTO(buffer_done) struct buffer contents = {0};
        AUTO_FREE char *path = xasprintf("%s/mapfile.csv", arch);
        if (!is_trusted_way(loader, path))
            return;
        read_folder(loader, arch, entry_read_standard);
        const char *mapfile = read_text(loader, path, &contents);
        if (mapfile)
            read_processors(loader, arch, mapfile);
        read_sys_folders(loader, arch, SYS_DEPTH);
    }
}

static void read_perf_list(struct loader *loader, const char *path) {
    struct entry_reader *reader = &loader->reader;
    read_file(loader, path, entry_read);
    if (reader->cpuid && !streq(reader->cpuid, loader->processor.cpuid ?: "")) {
        table_contents_done(reader->contents);
        note_absence(loader,
                     xasprintf("%s was written for another processor, %.80s; run 'systemctl start perfcount-tables'",
                               path, reader->cpuid));
    } else if (reader->contents->n_events == 0 && reader->n_without_encoding > 0 && loader->loaded->faults.count == 0) {
        table_contents_done(reader->contents);
        strings_addf(&loader->loaded->faults,
                     "%s: its events have no Encoding; write it with 'perf list --json --details --deprecated'", path);
    }
}

/* The first folder above PATH that not everyone can pass, or NULL. */
static char *find_private_parent(const char *path) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = xstrndup(path, (size_t)(slash - path));
        struct stat status;
        if (stat(folder, &status) == 0 && !(status.st_mode & S_IXOTH))
            return TAKE(folder);
    }
    return NULL;
}

void tables_load(const struct tables_source *source, struct loaded_tables *ret) {
    const char *path = tables_source_path(source);
    *ret = (struct loaded_tables){0};
    /* The cache describes the running machine, and no other. */
    if (!source->path && (*source->root || !sysfs_exists("", "%s", path))) {
        ret->absence =
            xstrdup("there are no event tables; install perf 6.2 or later, from which perfcount-tables.service "
                    "takes them, or point EventTables= at tools/perf/pmu-events of Linux's source");
        return;
    }

    ret->private_path = find_private_parent(path);
    AUTO(pmu_list_done) struct pmu_list pmus;
    pmu_list_init(&pmus, source->root);
    struct loader loader = {.source = source, .loaded = ret, .reader = {.contents = &ret->contents, .pmus = &pmus}};
    processor_init(&loader.processor, source->root);
    struct stat status;
    AUTO_CLOSE int fd = open_trusted(&loader, path, &status);
    if (fd >= 0)
        (S_ISDIR(status.st_mode) ? read_pmu_events : read_perf_list)(&loader, path);
    table_contents_finish(&ret->contents);
    if (ret->contents.n_events + ret->contents.n_metrics + ret->faults.count == 0 && !ret->absence)
        ret->absence = xasprintf("%s has nothing for this machine", path);

    processor_done(&loader.processor);
    json_object_put(loader.reader.standard);
    free(loader.reader.cpuid);
}

void loaded_tables_done(struct loaded_tables *loaded) {
    table_contents_done(&loaded->contents);
    strings_done(&loaded->faults);
    free(TAKE(loaded->absence));
    free(TAKE(loaded->private_path));
}
