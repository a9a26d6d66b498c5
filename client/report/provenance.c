#include "client/report/provenance.h"

/* ext4 gives a new file the inode of the one just deleted, so only the generation tells a rebuilt binary. */
static bool is_other_inode(const struct file_identity *then, const struct file_identity *now) {
    return then->inode != 0 &&
           (then->inode != now->inode || (then->generation && now->generation && then->generation != now->generation));
}

const char *provenance_difference(const struct provenance *provenance) {
    const struct file_identity *then = &provenance->then, *now = &provenance->now;
    const bool changed_after = provenance->ended_ns != 0 && provenance->changed_ns > provenance->ended_ns;
    const bool changed_during = provenance->started_ns != 0 && provenance->changed_ns >= provenance->started_ns &&
                                provenance->changed_ns <= provenance->ended_ns;

    if (build_id_present(&then->build_id))
        return build_id_equal(&then->build_id, &now->build_id) ? NULL : "its build id differs";
    if (provenance->listed && !build_id_equal(provenance->listed, &now->build_id))
        return "its build id differs";
    /* A copy of the listed build is as good as the original, but the table misses a build that was replaced in time. */
    if (provenance->listed)
        return changed_during && is_other_inode(then, now) ? "it was replaced while the recording ran" : NULL;
    if (is_other_inode(then, now))
        return "no build id was recorded, and its inode differs";
    return changed_after ? "no build id was recorded, and its inode changed later" : NULL;
}
