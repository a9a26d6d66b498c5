/* A metric's expression, bound to the events of one plan. Evaluating one makes no system call. */
#pragma once

#include "events/plan.h"

/* What one event of the plan did in a window. */
struct formula_input {
    double value;    /* with the event's scale applied */
    bool present;    /* false if it has no value */
    bool estimate;   /* scaled or partial */
    double coverage; /* the share of the window that lies in no hole */
};

struct formula_result {
    bool present;
    double value; /* with ScaleUnit applied */
    bool estimate;
    double coverage;     /* the lowest among the inputs used */
    bool over_threshold; /* MetricThreshold holds */
    char reason[256];    /* unless present */
};

/* INPUTS has an element for each event of PLAN. */
void formula_evaluate(const struct formula *formula, const struct plan *plan, const struct formula_input *inputs,
                      double seconds, struct formula_result *ret);
void formula_free(struct formula *formula);
