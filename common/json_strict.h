/* The flags with which json-c parses TEXT as strictly as it can. */
#pragma once

#include <json.h>

/* In strict mode, json-c 0.18.0 takes each byte above 127 for a control character, and refuses it. */
static inline int json_strict_flags(const char *text, size_t length) {
    const int faulty_version = 18 << 8;
    for (size_t i = 0; json_c_version_num() == faulty_version && i < length; i++)
        if ((unsigned char)text[i] > 127)
            return JSON_TOKENER_VALIDATE_UTF8;
    return JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8;
}
