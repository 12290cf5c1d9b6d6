#include "frontend/cc/polyhedral/host_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "frontend/cc/polyhedral/code_text.hpp"
#include "frontend/cc/polyhedral/ranges.hpp"
#include "frontend/cc/polyhedral/windows.hpp"
#include "frontend/cc/polyhedral/work.hpp"
#include "support/digest.hpp"
#include "support/text.hpp"

namespace pdlb::cc {
namespace {

template <class Items>
std::string list_of(const Items& items) {
    return items.empty() ? "{0}" : fmt::format("{{{}}}", fmt::join(items, ", "));
}

std::string public_type(Scalar type) {
    return fmt::format("{} /* {} */", int(type) + 1, opencl_type(type));
}

std::string extension_lines() {
    std::string lines;
    for (const char* name : {"fp64", "int64_base_atomics", "int64_extended_atomics"})
        lines += fmt::format("#ifdef cl_khr_{0}\n#pragma OPENCL EXTENSION cl_khr_{0} : enable\n#endif\n", name);
    return lines;
}

class HostWriter {
public:
    HostWriter(const AnalyzedNest& nest, const StoredPlan& plan, const NestSetting& setting)
        : nest_(nest), plan_(plan), setting_(setting), data_(data_of(nest, plan)) {
        for_each_step(plan.steps, [&](const Step& step, const Names& counters) {
            if (step.is_launch()) arrangements_.emplace(&step, Arrangement(nest, step));
            code_.notes.push_back(std::string(2 * counters.size(), ' ') + note_on(step));
        });
    }

    NestCode write(const std::string& ns) {
        write_data();
        const std::string terms = write_terms();
        const std::string on_cpu = write_form(DeviceKind::cpu);
        const std::string forms = fmt::format("{},\n{},\n{}\n", on_cpu, write_form(DeviceKind::gpu), terms);
        const std::string key = Hasher().add(code_.host).add(setting_.compiler_options).digest().hex();
        code_.host += fmt::format(
            "static const struct pdlb_nest {0} = {{\n    PDLB_NEST_FORMAT, {1}, {2}, \"{3}\",\n    {6}, {0}_data, {4}, "
            "{0}_ranges, {0}_columns,\n{5}}};\n",
            setting_.symbol, flags(), c_string(setting_.place), key, data_.size() + nest_.watched.size(),
            indented(forms), parts_of_time());
        code_.site = write_call_site(nest_, data_, ns, setting_.symbol);
        code_.host += code_.site.definitions;
        return code_;
    }

private:
    struct Form {
        DeviceKind kind;
        std::string prefix;
        std::string source;
        std::string tables;
        Names kernels;
    };

    std::string flags() const {
        Names set;
        if (nest_.may_fault()) set.emplace_back("PDLB_NEST_CHECKED");
        if (setting_.is_fast_math) set.emplace_back("PDLB_NEST_FAST_MATH");
        if (nest_.uses_openmp) set.emplace_back("PDLB_NEST_OPENMP");
        return set.empty() ? "0" : join(set, " | ");
    }

    std::string note_on(const Step& step) const {
        if (!step.is_launch())
            return step.is_wavefront ? "for each wavefront, on the host:" : "for each pass, on the host:";
        std::set<unsigned> lines;
        for (const isl::set& part : sets_of(step.values.domain())) {
            const std::vector<std::size_t>& loops = nest_.statement_of(part).loops;
            if (!loops.empty()) lines.insert(nest_.loops[loops.back()].line);
        }
        const std::string subject =
            lines.empty() ? "" : fmt::format(", for the loops at line {}", fmt::join(lines, ", "));
        const Arrangement& arrangement = arrangements_.at(&step);
        if (arrangement.rank == 0) return "a kernel of one work-item" + subject;
        return fmt::format("a kernel over {} dimension{}{}; on a CPU, in tiles of {}", arrangement.rank,
                           arrangement.rank > 1 ? "s" : "", subject,
                           fmt::join(arrangement.tile_on(DeviceKind::cpu), " x "));
    }

    std::string parts_of_time() const {
        constexpr double far_in_tile = 1.5;
        constexpr double slower_function_ns = 30;  // PoCL's are several times slower than the C library's.
        constexpr double atomic_ns = 60;           // Cores take turns with a cache line.
        double original_ns = 1;
        double serial_ns = 0;
        double tiled_ns = 0;
        for_each_step(plan_.steps, [&](const Step& step, const Names&) {
            if (!step.is_launch()) return;
            const Arrangement& arrangement = arrangements_.at(&step);
            for (const isl::set& part : sets_of(step.values.domain())) {
                const Statement& statement = nest_.statement_of(part);
                const double count = estimate_count(at_sizes(part, nest_.usual_sizes));
                const double ns = count * instance_ns(nest_, statement);
                original_ns += ns;
                if (arrangement.rank == 0) serial_ns += ns;
                if (arrangement.rank > 0)
                    tiled_ns += count * streaming_ns(statement) * (arrangement.has_far_steps ? far_in_tile : 1);
                (arrangement.rank > 0 ? tiled_ns : serial_ns) +=
                    count *
                    (slower_function_ns * statement.operations.functions + atomic_ns * statement.operations.atomics);
            }
        });
        return fmt::format("{:.3f}, {:.3f}", serial_ns / original_ns, tiled_ns / original_ns);
    }

    /// A function whose body may use the nest's sizes by name.
    void add_function(const std::string& head, const std::string& lines) {
        const std::set<std::string> used = names_in(lines);
        std::string sizes;
        std::size_t position = 0;
        for (const Sizes::Size& size : nest_.sizes.all()) {
            if (used.contains(size.name)) sizes += fmt::format("const long {} = sizes[{}];\n", size.name, position);
            ++position;
        }
        code_.host += block_of("static " + head, sizes + lines) + "\n";
    }

    std::string size_checks() const {
        std::string lines;
        for (const Sizes::Size& size : nest_.sizes.all())
            lines += fmt::format("if ({0} < -{1} || {0} > {1}) return 0;\n", size.name, largest_size);
        return nest_.invalid.is_empty() ? lines : lines + fmt::format("if ({}) return 0;\n", c_text(nest_.invalid));
    }

    void write_data() {
        std::string table;
        std::string ranges = size_checks();
        std::string columns;
        const auto describe = [&](const std::string& name, Scalar type, const std::string& flags) {
            table += fmt::format("{{{}, {}, {}}},\n", c_string(name), public_type(type), flags);
        };
        for (std::size_t position = 0; position < data_.size(); ++position) {
            const auto& [kind, index, name, type] = data_[position];
            const std::string range = fmt::format("ranges[{}]", position);
            if (kind == Datum::Kind::value) {
                describe(nest_.values[index].c_text, type, "PDLB_NEST_VALUE");
            } else if (kind == Datum::Kind::scratch) {
                describe(name, type, "PDLB_NEST_SCRATCH");
                std::string count =
                    fmt::format("{}", std::max<std::size_t>(nest_.variables[nest_.webs[index].variable].elements, 1));
                for (const std::string& extent : plan_.scratch[index]->extents) count += " * " + grouped(extent);
                ranges += fmt::format("{}.last = {} - 1;\n", range, count);
            } else {
                const ArrayRange array = range_of(nest_, index, range);
                const bool is_mixed = nest_.arrays[index].mixed_units > 0;
                describe(nest_.arrays[index].c_text, type, array.flags + (is_mixed ? " | PDLB_NEST_MIXED" : ""));
                ranges += array.lines;
                if (!array.column_lines.empty())
                    columns += block_of(fmt::format("if (datum == {})", position), array.column_lines);
            }
        }
        for (const Watched& watched : nest_.watched) {
            describe(watched.c_text, watched.type,
                     watched.is_written ? "PDLB_NEST_WATCHED | PDLB_NEST_WRITTEN" : "PDLB_NEST_WATCHED");
        }
        code_.host += fmt::format("static const struct pdlb_nest_datum {}_data[] = {{\n{}}};\n\n", setting_.symbol,
                                  indented(table));
        add_function(fmt::format("int {}_ranges(const long* sizes, struct pdlb_nest_range* ranges)", setting_.symbol),
                     ranges + "return 1;\n");
        add_function(
            fmt::format("void {}_columns(const long* sizes, int datum, long row, struct pdlb_nest_range* columns)",
                        setting_.symbol),
            columns);
    }

    /// Returns the members of `struct pdlb_nest` that give the windows.
    std::string write_terms() {
        const WindowCode windows = write_windows(nest_, data_);
        if (windows.term_count == 0) return "0, 0, 0";
        code_.host += fmt::format("static const struct pdlb_nest_term {}_terms[] = {{\n{}}};\n\n", setting_.symbol,
                                  indented(windows.terms));
        add_function(fmt::format("void {}_given(const long* sizes, long row, struct pdlb_nest_interval* intervals)",
                                 setting_.symbol),
                     windows.given);
        return fmt::format("{0}_terms, {1}, {0}_given", setting_.symbol, windows.term_count);
    }

    std::string launch_lines(const Step& step, const isl::set& context, Form& form, bool is_outermost) const {
        const Arrangement& arrangement = arrangements_.at(&step);
        const std::string name =
            fmt::format("{}_{}", form.kind == DeviceKind::cpu ? "cpu" : "gpu", form.kernels.size());
        const std::string symbol = setting_.symbol + "_" + name;
        const Kernel kernel = write_kernel(name, nest_, plan_, arrangement, form.kind);
        form.source += "\n" + kernel.source;
        form.tables += fmt::format("static const int {}_data[] = {};\n", symbol, list_of(kernel.data));

        std::vector<Datum> arguments;
        arguments.reserve(kernel.data.size());
        for (const std::size_t position : kernel.data) arguments.push_back(data_[position]);
        const auto rows = form.kind == DeviceKind::gpu && is_outermost ? rows_for_sharing(nest_, arrangement, arguments)
                                                                       : std::nullopt;
        if (rows) form.tables += fmt::format("static const long {}_rows[] = {};\n", symbol, list_of(*rows));
        const std::vector<long> group = arrangement.work_group_on(form.kind);
        form.kernels.push_back(fmt::format("{{\"{}\", {}, {}, {}_data, {}, {}, {}}},\n", name, group.size(),
                                           list_of(group), symbol, kernel.data.size(), kernel.numbers.size(),
                                           rows ? symbol + "_rows" : "0"));

        const isl::set points = images_of(arrangement.points);
        const std::vector<long> tile = arrangement.tile_on(form.kind);
        std::string lines;
        Names items;
        for (unsigned dimension = 0; dimension < arrangement.rank; ++dimension) {
            lines += fmt::format("const long low{} = {};\n", dimension, c_text(lowest(points, dimension), context));
            items.push_back(fmt::format("({} - low{}) / {} + 1", grouped(c_text(highest(points, dimension), context)),
                                        dimension, tile[dimension]));
        }
        return lines + fmt::format(
                           "const long items[] = {};\nconst long numbers[] = {};\nif (pdlb_nest_launch(run, {}, items, "
                           "numbers)) return;\n",
                           items.empty() ? "{1}" : list_of(items), list_of(kernel.numbers), form.kernels.size() - 1);
    }

    std::string step_lines(const std::vector<Step>& steps, const isl::set& context, Form& form) const {
        std::string lines;
        for (const Step& step : steps) {
            const isl::set values = images_of(step.values);
            const isl::set where = values.params().coalesce();
            const std::string condition = c_text(where, context);
            const std::string head = condition == "1" ? "" : fmt::format("if ({})", condition);
            if (step.is_launch()) {
                lines += block_of(head, launch_lines(step, context, form, &steps == &plan_.steps));
                continue;
            }
            const isl::pw_aff counter = parameter(step.counter);
            const isl::pw_aff low = lowest(values, 0);
            const isl::pw_aff high = highest(values, 0);
            const isl::set inside = context.intersect(counter.ge_set(low)).intersect(counter.le_set(high)).coalesce();
            const std::string loop =
                fmt::format("for ({0} = {1}; {0} <= {2}; {0} += {3})", step.counter, c_text(low, context),
                            grouped(c_text(high, context)), stride_of(values, 0));
            lines += block_of(
                head, fmt::format("long {};\n", step.counter) + block_of(loop, step_lines(step.body, inside, form)));
        }
        return lines;
    }

    /// Returns its `struct pdlb_nest_form`.
    std::string write_form(DeviceKind kind) {
        Form form{kind, setting_.symbol + (kind == DeviceKind::cpu ? "_cpu" : "_gpu")};
        const std::string steps = step_lines(plan_.steps, always(), form);
        const std::string source =
            fmt::format("#pragma OPENCL FP_CONTRACT {}\n", setting_.is_fast_math ? "ON" : "OFF") + extension_lines() +
            arithmetic_functions("") + nest_.functions;
        code_.kernels += (kind == DeviceKind::cpu ? source : "") + form.source;
        code_.host += fmt::format("static const char {}_source[] =\n    {};\n\n{}", form.prefix,
                                  c_string(source + form.source), form.tables);
        code_.host += fmt::format("static const struct pdlb_nest_kernel {}_kernels[] = {{\n{}}};\n\n", form.prefix,
                                  indented(join(form.kernels, "")));
        add_function(fmt::format("void {}_steps(struct pdlb_nest_run* run, const long* sizes)", form.prefix), steps);
        return fmt::format("{{{0}_source, {0}_kernels, {1}, {0}_steps}}", form.prefix, form.kernels.size());
    }

    const AnalyzedNest& nest_;
    const StoredPlan& plan_;
    const NestSetting& setting_;
    std::vector<Datum> data_;
    std::map<const Step*, Arrangement> arrangements_;
    NestCode code_;
};

}  // namespace

// Where the host's compiler finds a loop to be tiny, as after inlining it, the whole call site then goes.
// Code that may leave arrays on the GPU has its own `pdlb_may_hold`. Elsewhere, the tests fold away.
std::string host_functions(bool holds) {
    constexpr const char* idle = R"(enum { pdlb_may_hold = 0 };
static __inline__ int pdlb_holds(int may) { return may; }
static __inline__ void pdlb_hold(int may) {}
static __inline__ void pdlb_let_go(int may) {}
)";
    constexpr const char* holding = R"(enum { pdlb_may_hold = 0 };
static __inline__ int pdlb_holds(int may) {
    return __builtin_expect(may && pdlb_nest_holding == PDLB_NEST_HOLDS, 0);
}
static __inline__ void pdlb_hold(int may) {
    if (may && !pdlb_nest_holding) pdlb_nest_holding = PDLB_NEST_MAY_HOLD;
}
static __inline__ void pdlb_let_go(int may) {
    if (pdlb_holds(may)) pdlb_nest_release();
    if (may) pdlb_nest_holding = 0;
}
)";
    return arithmetic_functions("static __inline__ ") + (holds ? holding : idle) +
           "static __inline__ int pdlb_is_long(double ns) {\n"
           "    return !(__builtin_constant_p(ns) && ns < 200) && ns >= pdlb_nest_least_ns;\n}\n";
}

NestCode write_nest(const AnalyzedNest& nest, const StoredPlan& plan, const std::string& ns,
                    const NestSetting& setting) {
    return HostWriter(nest, plan, setting).write(ns);
}

}  // namespace pdlb::cc
