#include "frontend/cc/polyhedral/call_site.hpp"

#include <fmt/core.h>

#include "frontend/cc/polyhedral/code_text.hpp"
#include "frontend/cc/polyhedral/kernel_writer.hpp"
#include "frontend/cc/polyhedral/work.hpp"
#include "support/text.hpp"

namespace pdlb::cc {

// Variables are copied, since one whose address is taken would no longer stay in a register in the original loops.
CallSite write_call_site(const AnalyzedNest& nest, const StoredPlan& plan, const std::string& symbol) {
    std::string copies;
    std::string results;
    Names addresses;
    const auto copy_of = [&](const std::string& text, Scalar type) {
        std::string copy = fmt::format("pdlb_copy{}", addresses.size());
        copies += fmt::format("{} {} = {}; ", c_type(type), copy, text);
        addresses.push_back("&" + copy);
        return copy;
    };
    for (const Datum& datum : data_of(nest, plan)) {
        if (datum.kind == Datum::Kind::scratch) {
            addresses.emplace_back("0");
        } else if (datum.kind == Datum::Kind::value) {
            copy_of(nest.values[datum.index].c_text, datum.type);
        } else if (const Array& array = nest.arrays[datum.index]; array.kind == Array::Kind::result) {
            results += fmt::format("{} = {}; ", array.c_text, copy_of(array.c_text, array.type));
        } else {
            addresses.push_back("(void*)" + grouped(array.c_text));
        }
    }
    if (nest.exchange) {
        results +=
            fmt::format("if ({0}) {{ void* pdlb_spare = (void*){1}; {1} = {2}; {2} = pdlb_spare; }} ",
                        nest.sizes.in_c(c_text(nest.exchange->where)), nest.exchange->first, nest.exchange->second);
    }
    for (const Watched& watched : nest.watched) addresses.push_back("(void*)&" + grouped(watched.c_text));
    Names sizes;
    for (const Sizes::Size& size : nest.sizes.all()) sizes.push_back(size.c_text);

    std::string guards;
    for (const std::string& pointer : nest.followed) guards += grouped(pointer) + " && ";
    const std::string ns = nest.sizes.in_c(sequential_ns(nest));
    return {
        fmt::format("{{ int pdlb_state = PDLB_NEST_LEFT; if (__builtin_expect({0}{1} >= pdlb_nest_least_ns, 0)) {{ {2}"
                    "long pdlb_sizes[] = {{{3}}}; void* pdlb_data[] = {{{4}}}; "
                    "pdlb_state = pdlb_nest_begin(&{5}, {1}, pdlb_sizes, pdlb_data); if (pdlb_state == PDLB_NEST_DONE) "
                    "{{ {6}}} }} "
                    "if (pdlb_state != PDLB_NEST_DONE) {{ ",
                    guards, ns, copies, sizes.empty() ? "0" : join(sizes), join(addresses), symbol, results),
        " if (__builtin_expect(pdlb_state == PDLB_NEST_TIMED, 0)) pdlb_nest_end(); } }"};
}

}  // namespace pdlb::cc
