#include "client/cli/list/metric_groups.h"

void metric_groups_collect(const json_object *metrics, struct strings *names) {
    for (size_t i = 0; i < item_count(metrics); i++) {
        const json_object *groups = field(item(metrics, i), "groups");
        for (size_t j = 0; j < item_count(groups); j++)
            if (item_text(groups, j) && !strings_contain(names, item_text(groups, j)))
                strings_add(names, item_text(groups, j));
    }
    strings_sort(names);
}

bool metric_is_in_group(const json_object *metric, const char *group) {
    const json_object *groups = field(metric, "groups");
    return group ? items_contain(groups, group) : item_count(groups) == 0;
}
