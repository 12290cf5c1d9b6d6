#include "frontend/cc/polyhedral/call_site.hpp"

#include <fmt/format.h>

#include "frontend/cc/polyhedral/code_text.hpp"
#include "support/text.hpp"

namespace pdlb::cc {
namespace {

/// C for a thread's rounding mode, flushing and traps, which the library checks only in the thread that calls it.
#if defined(__x86_64__)
constexpr const char* arithmetic_mode = "__builtin_ia32_stmxcsr() & ~0x3fU";
#elif defined(__aarch64__)
constexpr const char* arithmetic_mode =
    R"(__extension__({ long pdlb_mode; __asm__ __volatile__("mrs %0, fpcr" : "=r"(pdlb_mode)); pdlb_mode; }))";
#else
constexpr const char* arithmetic_mode = "0";
#endif

/// Whether the call is worth weighing. A pointer that the loops would not follow may point anywhere.
std::string length_test(const Nest& nest, const std::string& ns) {
    // Asking the system is too slow for a short call, so the estimate follows a pointer only where the loops do.
    std::string test = fmt::format("pdlb_is_long({})", ns);
    for (auto followed = nest.followed.rbegin(); followed != nest.followed.rend(); ++followed) {
        const auto& [pointer, where] = *followed;
        if (test.find(pointer + "->") == std::string::npos && test.find("(*" + pointer + ")") == std::string::npos)
            continue;
        test = fmt::format("{} && {} && {}", grouped(nest.sizes.in_c(c_text(nest.for_any_iterators(where)))),
                           grouped(pointer), test);
    }
    return fmt::format("__builtin_expect({}, 0)", test);
}

/// Whether all that the call needs can be read.
std::string reading_test(const Nest& nest) {
    Names tests;
    for (const Watched& watched : nest.watched) {
        if (watched.is_behind_pointer) tests.push_back(fmt::format("pdlb_nest_can_read(&{})", grouped(watched.c_text)));
    }
    return tests.empty() ? "1" : join(tests, " && ");
}

/// A block that calls the library, and sets `pdlb_state`. Variables are copied, since one whose address is taken would
/// no longer stay in a register in the original loops.
std::string call_text(const Nest& nest, const std::vector<Datum>& data, const std::string& ns,
                      const std::string& nest_address) {
    std::string copies;
    std::string results;
    Names addresses;
    const auto copy_of = [&](const std::string& text, Scalar type) {
        std::string copy = fmt::format("pdlb_copy{}", addresses.size());
        copies += fmt::format("{} {} = {}; ", c_type(type), copy, text);
        addresses.push_back("&" + copy);
        return copy;
    };
    for (const Datum& datum : data) {
        if (datum.kind == Datum::Kind::scratch) {
            addresses.emplace_back("0");
        } else if (datum.kind == Datum::Kind::value) {
            copy_of(nest.values[datum.index].c_text, datum.type);
        } else if (const Array& array = nest.arrays[datum.index]; array.is_unshared) {
            results += fmt::format("{} = {}; ", array.c_text, copy_of(array.c_text, array.type));
        } else if (array.kind == Array::Kind::result) {
            // One that the loops would not have written may be read-only, or another thread's to write. The host's
            // compiler must load even one that it knows to be unset, or the comparison would be undefined.
            copies += fmt::format(R"(__asm__("" : "+m"({})); )", array.c_text);
            const std::string copy = copy_of(array.c_text, array.type);
            copies += fmt::format("{0} {1}_before = {1}; ", c_type(array.type), copy);
            results +=
                fmt::format("if (__builtin_memcmp(&{0}, &{0}_before, sizeof {0})) {1} = {0}; ", copy, array.c_text);
        } else {
            addresses.push_back("(void*)" + grouped(array.c_text));
        }
    }
    if (nest.exchange) {
        copies += fmt::format("int pdlb_swaps = {}; ", nest.sizes.in_c(c_text(nest.exchange->where)));
        results += fmt::format("if (pdlb_swaps) {{ void* pdlb_spare = (void*){0}; {0} = {1}; {1} = pdlb_spare; }} ",
                               nest.exchange->first, nest.exchange->second);
    }
    for (const Watched& watched : nest.watched) addresses.push_back("(void*)&" + grouped(watched.c_text));
    if (nest.uses_openmp) {
        copies += "long pdlb_threads = 1; ";
        for (const std::string& size : nest.team_sizes)
            copies += fmt::format("if ((long)({0}) > pdlb_threads) pdlb_threads = (long)({0}); ", size);
        addresses.emplace_back("&pdlb_threads");
    }
    Names sizes;
    for (const Sizes::Size& size : nest.sizes.all()) sizes.push_back(size.c_text);
    return fmt::format(
        "{{ {}long pdlb_sizes[] = {{{}}}; void* pdlb_data[] = {{{}}}; "
        "pdlb_state = pdlb_nest_begin({}, {}, pdlb_sizes, pdlb_data); if (pdlb_state == PDLB_NEST_DONE) {{ {}}} }}",
        copies, sizes.empty() ? "0" : join(sizes), join(addresses), nest_address, ns, results);
}

/// Statements that put the thread's arithmetic and the call's arguments in `pdlb_key`, after its first element.
Names key_statements(const Nest& nest, const std::vector<Datum>& data) {
    Names statements;
    const auto add = [&](const std::string& type, const std::string& value) {
        statements.push_back(
            fmt::format("{{ {} pdlb_copy = {}; __builtin_memcpy(pdlb_key + {}, &pdlb_copy, sizeof pdlb_copy); }}", type,
                        value, statements.size() + 1));
    };
    add("long", arithmetic_mode);
    for (const Sizes::Size& size : nest.sizes.all()) add("long", size.c_text);
    for (const Datum& datum : data) {
        if (datum.kind == Datum::Kind::value) add(c_type(datum.type), nest.values[datum.index].c_text);
        if (datum.kind != Datum::Kind::array) continue;
        const Array& array = nest.arrays[datum.index];
        if (array.kind != Array::Kind::result) {
            add("void*", "(void*)" + grouped(array.c_text));
        } else if (array.c_text.find("->") != std::string::npos) {  // Any other result is a shared variable.
            add("void*", "(void*)&" + grouped(array.c_text));
        }
    }
    return statements;
}

/// One thread makes the call while the others wait, if each would have made the same one. All must agree on whether to
/// wait before they can compare anything, so that test may use only what is sure to be the same in all.
CallSite site_in_team(const Nest& nest, const std::vector<Datum>& data, const std::string& ns,
                      const std::string& symbol) {
    // The waits take microseconds, and no device can gain on a share that is shorter than its least job.
    const std::string is_long = length_test(nest, fmt::format("{} / (4.0 * omp_get_num_threads())", grouped(ns)));
    for (const std::string& name : names_in(is_long)) {
        if (!nest.varying_names->contains(name)) continue;
        throw Unfit(
            fmt::format("its length depends on '{0}', which could differ between the threads; share '{0}', and change "
                        "it only under 'single'",
                        name));
    }
    // The program's word that passes do not collide holds between threads. One alone may be writing to its own buffer.
    const std::string is_weighed = (nest.trusts_openmp ? "omp_get_num_threads() > 1 && " : "") + is_long;
    const Names key = key_statements(nest, data);
    const std::string before = fmt::format(
        "{{ extern int omp_get_num_threads(void); int pdlb_state = PDLB_NEST_LEFT, pdlb_is_timing = 0; if ({0}) {{ "
        "long pdlb_key[{1}] = {{0}}, pdlb_differs = 0, *pdlb_first_key, *pdlb_any_differs; "
        "if ({2}) {{ pdlb_key[0] = 1; {3} }}\n"
        "#pragma omp single copyprivate(pdlb_first_key, pdlb_any_differs)\n"
        "{{ pdlb_first_key = pdlb_key; pdlb_any_differs = &pdlb_differs; }}\n"
        "if (!pdlb_key[0] || __builtin_memcmp(pdlb_key, pdlb_first_key, sizeof pdlb_key)) "
        "__atomic_store_n(pdlb_any_differs, 1, 0);\n"
        "#pragma omp barrier\n"
        "#pragma omp single copyprivate(pdlb_state)\n"
        "{{ if (!*pdlb_any_differs && {2}) {4} pdlb_is_timing = pdlb_state == PDLB_NEST_TIMED; }}\n"
        "}} if (__builtin_expect(pdlb_state != PDLB_NEST_DONE, 1)) {{ ",
        is_weighed, key.size() + 1, reading_test(nest), join(key, " "),
        call_text(nest, data, ns, symbol + "_address()"));
    // Under `default(none)`, a region may not name a variable that its directive does not list.
    return {before, " if (__builtin_expect(pdlb_is_timing, 0)) pdlb_nest_end(); } }",
            fmt::format("static __inline__ const struct pdlb_nest* {0}_address(void) {{ return &{0}; }}\n", symbol)};
}

}  // namespace

// GCC does not vectorize loops in `main` that it thinks unlikely to run.
CallSite write_call_site(const Nest& nest, const std::vector<Datum>& data, const std::string& ns,
                         const std::string& symbol) {
    if (nest.varying_names) return site_in_team(nest, data, ns, symbol);
    std::string test =
        fmt::format("(pdlb_holds(pdlb_may_hold) || {}) && {}", length_test(nest, ns), reading_test(nest));
    if (nest.trusts_openmp) {
        test += " && omp_get_active_level() < omp_get_max_active_levels()";
        for (const std::string& size : nest.team_sizes) test += fmt::format(" && ({}) > 1", size);
    }
    const char* declarations =
        nest.uses_openmp
            ? "extern int omp_get_max_threads(void), omp_get_active_level(void), omp_get_max_active_levels(void); "
            : "";
    return {fmt::format("{{ {}int pdlb_state = PDLB_NEST_LEFT; if ({}) {{ pdlb_hold(pdlb_may_hold); {} }} "
                        "if (__builtin_expect(pdlb_state != PDLB_NEST_DONE, 1)) {{ pdlb_let_go(pdlb_may_hold); ",
                        declarations, test, call_text(nest, data, ns, "&" + symbol)),
            " if (__builtin_expect(pdlb_state == PDLB_NEST_TIMED, 0)) pdlb_nest_end(); } }", "", true};
}

}  // namespace pdlb::cc
