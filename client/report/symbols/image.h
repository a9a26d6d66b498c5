/* An ELF program or library as libdw reads it: its functions, and the rules for unwinding their frames. */
#pragma once

#include <elfutils/libdw.h>

#include "client/report/symbols/debug_file.h"
#include "client/report/symbols/symbols.h"
#include "common/memory.h"

struct image;

/* Each is NULL for what is not a program or a library. FD can be closed afterwards; PLACE's strings must stay. */
struct image *image_open(int fd, struct debug_query place);
/* The running kernel's. */
struct image *image_open_vdso(struct debug_query place);
void image_free(struct image *image);
DEFINE_FREEP(struct image, image_free)

struct build_id image_build_id(const struct image *image);

/* Those of the image, or of its debug file if it is stripped, or else the ones that it exports. */
void image_add_symbols(struct image *image, struct symbols *symbols);

/* The address that the linker gave to the byte at OFFSET in the file. False if it is not loaded. */
bool image_address(const struct image *image, uint64_t offset, uint64_t *ret);

/* The rules that hold at ADDRESS, for the caller to free, or NULL. */
Dwarf_Frame *image_frame(struct image *image, uint64_t address);
