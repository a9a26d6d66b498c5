/* Where libpfm4's names differ from those of perf and of the kernel. */
#pragma once

#include "common/text.h"

/* Adds what libpfm4 may call the event that perf calls NAME, the best first. */
void vendor_spellings(const char *name, struct strings *spellings);

/* The kernel's name for the boxes of an uncore table: "uncore_cbox" for "bdx_unc_cbo0". NULL unless TABLE is the first
 * box of its kind, since the others repeat it. */
char *vendor_uncore_family(const char *table);

/* Whether libpfm4's TABLE describes the processor with this cpuid. The library itself knows only the one it runs on. */
bool vendor_table_fits(const char *table, const char *cpuid);
