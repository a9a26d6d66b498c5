#include "client/cli/stat/warmup.h"

int warm_up(struct session *session, int (*run)(struct session *session)) {
    int status = 0;
    for (uint64_t i = 0; i < session->settings.warmup; i++) {
        const int r = run(session);
        status = r ?: status;
        session->over |= r < 0 || child_relay_signal(&(struct child){0}, &session->signals);
        if (session->over) {
            /* The footnotes stay, as they may say why. */
            report_clear(&session->report);
            if (r >= 0 && r != EXIT_CANNOT_RUN && r != EXIT_NOT_FOUND)
                footnotes_add(&session->report.footnotes, NULL, "stopped in the warm-up, with nothing counted", true);
            return r ?: EXIT_OWN_FAILURE;
        }
        report_done(&session->report);
    }
    return status;
}
