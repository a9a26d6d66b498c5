/* Days are counted on the calendar, since not all of them have 24 hours. */
#include "client/cli/moment.h"

#include <ctype.h>

#include "client/ui/format.h"
#include "common/json_writer.h"
#include "common/memory.h"
#include "common/number.h"
#include "common/text.h"

/* These move *TEXT past what they take, and leave it alone if they fail. */
static bool take_word(const char **text, const char *word) {
    const bool is_there = strncasecmp(*text, word, strlen(word)) == 0;
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

static bool take_number(const char **text, size_t most_digits, int *ret) {
    const size_t digits = strspn(*text, "0123456789");
    if (digits == 0 || digits > most_digits)
        return false;
    *ret = (int)strtol(*text, NULL, 10);
    *text += digits;
    return true;
}

static bool take_date(const char **text, struct tm *day) {
    const char *p = *text;
    int year, month, date;
    if (!take_number(&p, 4, &year) || p != *text + 4 || !take_word(&p, "-") || !take_number(&p, 2, &month) ||
        !take_word(&p, "-") || !take_number(&p, 2, &date))
        return false;

    /* A day that the month lacks is carried over into another month. */
    struct tm named = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = date};
    timegm(&named);
    if (named.tm_mon != month - 1 || named.tm_mday != date)
        return false;
    *day = named;
    *text = p;
    return true;
}

static bool take_day(const char **text, struct tm *day) {
    static const char *const words[] = {"yesterday", "today", "tomorrow"};
    for (int i = 0; i < (int)ARRAY_SIZE(words); i++)
        if (take_word(text, words[i])) {
            day->tm_mday += i - 1;
            return true;
        }
    /* As systemctl prints it, a date follows its day of the week. */
    static const char *const weekdays[] = {"Sun ", "Mon ", "Tue ", "Wed ", "Thu ", "Fri ", "Sat "};
    const char *p = *text;
    int weekday = 0;
    while (weekday < 7 && !take_word(&p, weekdays[weekday]))
        weekday++;
    if (!take_date(&p, day) || (weekday < 7 && weekday != day->tm_wday))
        return false;
    *text = p;
    return true;
}

/* Moves DAY's hour from the 12-hour clock, if am or pm follows. */
static bool take_half_of_day(const char **text, struct tm *day) {
    const char *p = *text + (**text == ' ');
    const bool is_pm = take_word(&p, "pm") || take_word(&p, "p.m.");
    if (!(is_pm || take_word(&p, "am") || take_word(&p, "a.m.")) || isalpha((unsigned char)*p) || day->tm_hour < 1 ||
        day->tm_hour > 12)
        return false;
    day->tm_hour = day->tm_hour % 12 + (is_pm ? 12 : 0);
    *text = p;
    return true;
}

/* ISO 8601 and date(1) put a comma before the fraction. */
static uint64_t take_fraction_ms(const char **text) {
    uint64_t ms = 0;
    if ((**text == '.' || **text == ',') && isdigit((unsigned char)(*text)[1]))
        for (unsigned worth = 100; isdigit((unsigned char)*++*text); worth /= 10)
            ms += (uint64_t)(**text - '0') * worth;
    return ms;
}

static bool take_clock(const char **text, struct tm *day, uint64_t *ret_ms) {
    if (!take_number(text, 2, &day->tm_hour))
        return false;
    const bool has_minutes = take_word(text, ":");
    if (has_minutes && !take_number(text, 2, &day->tm_min))
        return false;
    if (take_word(text, ":")) {
        if (!take_number(text, 2, &day->tm_sec))
            return false;
        *ret_ms = take_fraction_ms(text);
    }
    return (take_half_of_day(text, day) || has_minutes) && day->tm_hour < 24 && day->tm_min < 60 && day->tm_sec < 60;
}

/* How many seconds the zone is ahead of UTC. */
static bool parse_zone(const char *text, int *ret) {
    int hours = 0, minutes = 0;
    const int sign = *text == '-' ? -1 : 1;
    if (!take_word(&text, "+") && !take_word(&text, "-")) {
        *ret = 0;
        return (take_word(&text, "UTC") || take_word(&text, "GMT") || take_word(&text, "Z")) && !*text;
    }
    const bool is_joined = strspn(text, "0123456789") == 4;
    if (!take_number(&text, is_joined ? 4 : 2, &hours) ||
        (!is_joined && take_word(&text, ":") && !take_number(&text, 2, &minutes)))
        return false;
    minutes = is_joined ? hours % 100 : minutes;
    hours = is_joined ? hours / 100 : hours;
    *ret = sign * (hours * 3600 + minutes * 60);
    return !*text && hours < 24 && minutes < 60;
}

/* Finds the moment at which the local clock showed DAY, in the zone of the name ZONE unless that is empty. */
static int find_local(struct tm day, const char *zone, time_t *ret) {
    const time_t as_utc = timegm(&day);
    size_t n_found = 0;
    /* The offset in force is that of the day before, or of the day after. */
    for (time_t side = -86400; side <= 86400; side += 2 * (time_t)86400) {
        struct tm near, shown;
        if (!localtime_r(&(time_t){as_utc + side}, &near))
            return -EINVAL;
        const time_t guess = as_utc - near.tm_gmtoff;
        if (localtime_r(&guess, &shown) && shown.tm_gmtoff == near.tm_gmtoff &&
            (!*zone || strcasecmp(zone, shown.tm_zone) == 0) && (n_found == 0 || guess != *ret)) {
            *ret = guess;
            n_found++;
        }
    }
    return n_found == 1 ? 0 : n_found > 1 ? -ENOTUNIQ : *zone ? -ENOENT : -ENXIO;
}

static bool may_name_a_zone(const char *text) {
    size_t length = 0;
    while (isalpha((unsigned char)text[length]))
        length++;
    return length >= 3 && !text[length];
}

static int parse_calendar(const char *text, uint64_t now_ms, uint64_t *ret_ms) {
    struct tm day;
    tzset();
    if (!localtime_r(&(time_t){(time_t)(now_ms / 1000)}, &day))
        return -EINVAL;
    day.tm_hour = day.tm_min = day.tm_sec = 0;
    day.tm_isdst = -1;

    const bool has_day = take_day(&text, &day);
    const bool has_clock =
        !has_day || ((*text == ' ' || toupper((unsigned char)*text) == 'T') && isdigit((unsigned char)text[1]));
    text += has_day && has_clock;
    uint64_t ms = 0;
    if (has_clock && !take_clock(&text, &day, &ms))
        return -EINVAL;
    text += text[0] == ' ' && text[1];

    time_t seconds = 0;
    int ahead_s = 0, r = 0;
    if (parse_zone(text, &ahead_s))
        seconds = timegm(&day) - ahead_s;
    else if (!has_clock && !*text)
        seconds = mktime(&day);
    else
        r = !*text || may_name_a_zone(text) ? find_local(day, text, &seconds) : -EINVAL;
    if (r == 0)
        *ret_ms = seconds < 0 ? 0 : (uint64_t)seconds * 1000 + ms;
    return r;
}

static int parse_offset(const char *text, uint64_t from_ms, bool back, uint64_t *ret_ms) {
    uint64_t ns;
    if (parse_duration(text, NS_PER_S, &ns) < 0)
        return -EINVAL;
    if (duration_is_ambiguous(text))
        return -EDOM;
    *ret_ms = back ? minus(from_ms, ns / NS_PER_MS) : from_ms + ns / NS_PER_MS;
    return 0;
}

/* One space between its words, and none around them. */
static char *copy_tidily(const char *text) {
    AUTO_FREE char *plain = text_plain_spaces(xstrdup(text));
    AUTO(strings_done) struct strings words = {0};
    strings_add_words(&words, plain, " \t\r\n");
    return strings_join(&words, " ");
}

int moment_parse(const char *typed, uint64_t now_ms, uint64_t *ret_ms) {
    AUTO_FREE char *text = copy_tidily(typed);
    if (strcasecmp(text, "now") == 0) {
        *ret_ms = now_ms;
        return 0;
    }
    if (*text == '@')
        return parse_offset(text + 1, 0, false, ret_ms);
    if (*text == '-' || *text == '+')
        return parse_offset(text + 1, now_ms, *text == '-', ret_ms);
    char *last_word = strrchr(text, ' ');
    if (last_word && strcasecmp(last_word, " ago") == 0) {
        *last_word = '\0';
        return parse_offset(text, now_ms, true, ret_ms);
    }
    return parse_calendar(text, now_ms, ret_ms);
}

int arguments_moment(const struct arguments *arguments, const char *name, uint64_t now_ms, uint64_t *value_ms,
                     struct error *error) {
    const char *text = arguments_value(arguments, name);
    const int r = text ? moment_parse(text, now_ms, value_ms) : 0;
    if (r == -ENOTUNIQ)
        return error_set(error, -EINVAL,
                         "--%s '%s' is ambiguous, as the clocks went back and showed it twice; add the zone, as in "
                         "'%s %s', '%s %s' or '%s UTC'",
                         name, text, text, tzname[1], text, tzname[0], text);
    if (r == -ENXIO)
        return error_set(error, -EINVAL,
                         "--%s '%s' never was, as the clocks went forward over it; give a time beside it, or add a "
                         "zone, as in '%s UTC'",
                         name, text, text);
    if (r == -ENOENT)
        return error_set(error, -EINVAL,
                         "--%s '%s' ends in a word that is not the local zone's name at that time; give a time such as "
                         "03:00, and for another zone add UTC or an offset such as -08:00",
                         name, text);
    if (r == -EDOM)
        return error_set(error, -EINVAL, "in --%s '%s', " AMBIGUOUS_UNIT, name, text);
    return r < 0 ? error_set(error, -EINVAL, "--%s takes a time such as " MOMENT_EXAMPLES ", not '%s'", name, text) : 0;
}

int time_span_init(struct time_span *ret, const struct arguments *arguments, struct error *error) {
    const uint64_t now_ms = clock_ns(CLOCK_REALTIME) / NS_PER_MS;
    *ret = (struct time_span){arguments_have(arguments, "since"), arguments_have(arguments, "until")};
    if (arguments_moment(arguments, "since", now_ms, &ret->since_ms, error) < 0 ||
        arguments_moment(arguments, "until", now_ms, &ret->until_ms, error) < 0 ||
        arguments_exclusive(arguments, (const char *const[]){"since", "last", NULL}, error) < 0)
        return -EINVAL;
    if (ret->has_since && ret->has_until && ret->since_ms >= ret->until_ms)
        return error_set(error, -EINVAL,
                         "--since (%s) must be before --until (%s), as in --since 'yesterday 23:00' --until 01:00, or "
                         "--since -2h --until -1h",
                         format_moment(ret->since_ms).text, format_moment(ret->until_ms).text);
    return 0;
}

void time_span_add_parameters(const struct time_span *span, struct buffer *parameters) {
    if (span->has_since)
        json_put_uint(parameters, "since_ms", span->since_ms);
    if (span->has_until)
        json_put_uint(parameters, "until_ms", span->until_ms);
}
