#include "io/jobfile/variants.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "io/jobfile/glob.hpp"
#include "io/jobfile/limits.hpp"
#include "support/text.hpp"

namespace pdlb::io {
namespace {

/// Sorted. A file that several globs match counts for the first.
ParameterTable files_for_each(const Instance& unbound, std::size_t most) {
    const std::vector<TextTemplate>& globs = unbound.definition().each;
    const Place place = globs[0].place();
    std::vector<std::string> patterns;
    std::map<std::string, std::string> matches;
    for (const TextTemplate& glob : globs) {
        const std::string& pattern = patterns.emplace_back(glob.expand(unbound));
        matches.merge(glob.place().blame([&] { return find_files(place.folder(), pattern, most); }));
        if (matches.size() > most) break;
    }
    if (matches.empty()) {
        place.fail(fmt::format(R"(no file matches "{}" in {})", join(patterns, R"(" or ")"), place.folder().string()));
    }
    ParameterTable files{.names = {each_parameters.begin(), each_parameters.end()}};
    for (const auto& [path, dir] : matches)
        files.values.insert(files.values.end(), {path, std::filesystem::path(path).stem().string(), dir});
    return files;
}

ParameterTable with_row_numbers(const ParameterTable& cases) {
    if (std::ranges::count(cases.names, row_parameter) > 0) return cases;
    ParameterTable numbered{.names = cases.names};
    numbered.names.emplace(numbered.names.begin(), row_parameter);
    for (std::size_t cell = 0, row = 0; cell < cases.values.size(); ++cell) {
        if (cell % cases.names.size() == 0) numbered.values.emplace_back(Number(++row));
        numbered.values.push_back(cases.values[cell]);
    }
    return numbered;
}

}  // namespace

NumberRange::NumberRange(const Expression& from, const Expression& to, const Expression& step, const Scope& scope)
    : from_(from.evaluate(scope)), step_(step.evaluate(scope)) {
    const Number end = to.evaluate(scope);
    if (step_ == 0 || !std::isfinite(step_)) step.place().fail("the step must be a finite number other than zero");
    if (!std::isfinite(from_) || std::isnan(end)) from.place().fail("a range must run between numbers");
    const Number steps = std::ceil((end - from_) / step_);

    for (std::int64_t scale = 1; scale <= 1'000'000'000'000; scale *= 10) {
        const Number first = exact_product(from_, scale);
        const Number stride = exact_product(step_, scale);
        if (first != std::rint(first) || stride != std::rint(stride)) continue;
        from_ = first;
        step_ = stride;
        scale_ = scale;
        break;
    }
    size_ = std::size_t(std::clamp(steps, 0.0L, 0x1p62L));
    if (size_ > 0 && (step_ > 0 ? (*this)[size_ - 1] >= end : (*this)[size_ - 1] <= end)) --size_;
}

Number NumberRange::operator[](std::size_t index) const {
    const Number scaled = exact_sum(from_, exact_product(index, step_));
    return scale_ == 1 ? scaled : Number(double(scaled) / double(scale_));
}

void for_each_variant(const Instance& unbound, std::size_t most,
                      const std::function<void(std::vector<NamedValue>)>& visit) {
    const JobDefinition& definition = unbound.definition();
    std::vector<ParameterTable> axes;  // The parameters of each change together.
    std::size_t size = 1;
    const auto grow = [&](std::size_t factor, Place place) {
        if (factor == 0) place.fail(R"(this sweep has no values, so it makes no job; a range leaves out its "to")");
        if (factor > most / size) {
            place.fail(fmt::format("this takes the file past the limit of {} jobs: split it, or do more in each job",
                                   max_jobs_in_file));
        }
        size *= factor;
    };
    if (!definition.each.empty()) {
        axes.push_back(files_for_each(unbound, most));
        grow(axes.back().rows(), definition.each[0].place());
    }
    if (definition.table) {
        grow(definition.table->cases.rows(), definition.table->place);
        axes.push_back(with_row_numbers(definition.table->cases));
    }
    std::multimap<std::size_t, const SweepAxis*> as_written;
    for (const SweepAxis& sweep : definition.sweep) as_written.emplace(sweep.place.offset, &sweep);
    for (const auto& [offset, sweep] : as_written) {
        ParameterTable& axis =
            axes.emplace_back(ParameterTable{.names = {definition.parameters[sweep->parameter].name}});
        if (sweep->range.empty()) {
            grow(sweep->list.size(), sweep->place);
            for (const ValueDefinition& value : sweep->list) axis.values.push_back(unbound.evaluate(value));
        } else {
            const NumberRange range(sweep->range[0], sweep->range[1], sweep->range[2], unbound);
            grow(range.size(), sweep->place);
            for (std::size_t index = 0; index < range.size(); ++index) axis.values.emplace_back(range[index]);
        }
    }
    grow(1, definition.place);

    for (std::size_t variant = 0; variant < size; ++variant) {
        std::vector<NamedValue> bindings;
        std::size_t stride = size;
        for (const ParameterTable& axis : axes) {
            stride /= axis.rows();
            std::size_t cell = variant / stride % axis.rows() * axis.names.size();
            for (const std::string& name : axis.names) bindings.push_back({name, axis.values[cell++]});
        }
        visit(std::move(bindings));
    }
}

}  // namespace pdlb::io
