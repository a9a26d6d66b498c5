#include "common/number.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/macro.h"

static const struct {
    uint64_t ns;
    const char *names[6];
} units[] = {
    {86400 * NS_PER_S, {"d", "day", "days"}},
    {3600 * NS_PER_S, {"h", "hr", "hour", "hours"}},
    {60 * NS_PER_S, {"m", "min", "minute", "minutes"}},
    {NS_PER_S, {"s", "sec", "second", "seconds"}},
    {NS_PER_MS, {"ms", "msec"}},
    {NS_PER_US, {"us", "usec"}},
    {1, {"ns", "nsec"}},
    /* These are read and never written. They have the lengths that systemd gives them. */
    {604800 * NS_PER_S, {"w", "week", "weeks"}},
    {2629800 * NS_PER_S, {"month", "months"}},
    {31557600 * NS_PER_S, {"y", "year", "years"}},
};

int parse_uint(const char *text, uint64_t *ret) {
    const bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
    const char *digits = hex ? text + 2 : text;
    if (*digits == '\0' || digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")] != '\0')
        return -EINVAL;

    errno = 0;
    const uint64_t value = strtoull(digits, NULL, hex ? 16 : 10);
    if (errno != 0)
        return -ERANGE;
    *ret = value;
    return 0;
}

int parse_bool(const char *text, bool *ret) {
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *ret = i % 2 == 1;
            return 0;
        }
    return -EINVAL;
}

static uint64_t find_unit(const char *name, size_t length) {
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        for (const char *const *known = units[i].names; *known; known++)
            if (strlen(*known) == length && strncasecmp(name, *known, length) == 0)
                return units[i].ns;
    return 0;
}

/* Reads digits with an optional fraction, as *RET_DIGITS over *RET_DIVISOR, free of the locale and of rounding. */
static int take_decimal(const char **cursor, uint64_t *ret_digits, uint64_t *ret_divisor) {
    const char *p = *cursor;
    uint64_t digits = 0, divisor = 1;
    bool fraction = false, any = false;
    for (; isdigit((unsigned char)*p) || (*p == '.' && !fraction); p++) {
        if (*p == '.') {
            fraction = true;
            continue;
        }
        if (digits > UINT64_MAX / 10 - 1 || divisor > UINT64_MAX / 10)
            return -ERANGE;
        digits = digits * 10 + (uint64_t)(*p - '0');
        divisor *= fraction ? 10 : 1;
        any = true;
    }
    if (!any)
        return -EINVAL;
    *cursor = p + strspn(p, " \t");
    *ret_digits = digits;
    *ret_divisor = divisor;
    return 0;
}

int parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ret_ns) {
    unsigned __int128 total = 0;
    const char *p = text;
    do {
        const bool first = p == text;
        uint64_t digits, divisor;
        const int r = take_decimal(&p, &digits, &divisor);
        if (r < 0)
            return r;

        size_t length = 0;
        while (isalpha((unsigned char)p[length]))
            length++;
        const bool bare = first && *p == '\0';
        const uint64_t unit = bare ? bare_unit_ns : find_unit(p, length);
        if (unit == 0 && !(bare && digits == 0))
            return -EINVAL;

        total += (unsigned __int128)digits * unit / divisor;
        if (total > INT64_MAX)
            return -ERANGE;
        p += length + strspn(p + length, " \t");
    } while (*p);

    *ret_ns = (uint64_t)total;
    return 0;
}

bool duration_is_ambiguous(const char *text) {
    for (const char *m = text; (m = strchr(m, 'M')); m++)
        if (m > text && !isalpha((unsigned char)m[-1]) && !isalpha((unsigned char)m[1]))
            return true;
    return false;
}

struct duration_text format_duration(uint64_t ns) {
    struct duration_text result = {"0"};
    for (size_t i = 0; ns > 0 && i < ARRAY_SIZE(units); i++)
        if (ns % units[i].ns == 0) {
            snprintf(result.text, sizeof(result.text), "%" PRIu64 "%s", ns / units[i].ns, units[i].names[0]);
            break;
        }
    return result;
}

uint64_t clock_ns(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}
