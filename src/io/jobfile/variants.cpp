#include "io/jobfile/variants.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "io/jobfile/glob.hpp"
#include "io/jobfile/limits.hpp"
#include "support/text.hpp"

namespace pdlb::io {
namespace {

/// Sorted. A file that several globs match counts for the first.
std::vector<GlobMatch> files_for_each(const Instance& unbound, std::size_t most) {
    const std::vector<TextTemplate>& globs = unbound.definition().each;
    const Place place = globs[0].place();
    std::vector<std::string> patterns;
    std::vector<GlobMatch> matches;
    for (const TextTemplate& glob : globs) {
        const std::string& pattern = patterns.emplace_back(glob.expand(unbound));
        const auto found = glob.place().blame([&] { return find_files(place.folder(), pattern, most); });
        matches.insert(matches.end(), found.begin(), found.end());
        std::ranges::stable_sort(matches, {}, &GlobMatch::path);
        matches.erase(std::ranges::unique(matches, {}, &GlobMatch::path).begin(), matches.end());
        if (matches.size() > most) break;
    }
    if (matches.empty()) {
        place.fail(fmt::format(R"(no file matches "{}" in {})", join(patterns, R"(" or ")"), place.folder().string()));
    }
    return matches;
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

Variants::Variants(const Instance& unbound, std::size_t most) : most_(most) {
    const JobDefinition& definition = unbound.definition();
    if (!definition.each.empty()) {
        const std::vector<GlobMatch> matches = files_for_each(unbound, most);
        grow(matches.size(), definition.each[0].place());
        Axis& axis = axes_.emplace_back(Axis{{each_parameters.begin(), each_parameters.end()}});
        for (const GlobMatch& match : matches) {
            axis.values.insert(axis.values.end(),
                               {match.path, std::filesystem::path(match.path).stem().string(), match.dir});
        }
    }
    if (definition.table) add_table(*definition.table);
    std::vector<const SweepAxis*> written;
    written.reserve(definition.sweep.size());
    for (const SweepAxis& sweep : definition.sweep) written.push_back(&sweep);
    std::ranges::sort(written, {}, [](const SweepAxis* sweep) { return sweep->place.offset; });
    for (const SweepAxis* sweep : written) {
        Axis& axis = axes_.emplace_back(Axis{{definition.parameters[sweep->parameter].name}});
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
}

void Variants::add_table(const TableDefinition& table) {
    const ParameterTable& cases = table.cases;
    grow(cases.rows(), table.place);
    Axis& axis = axes_.emplace_back(Axis{cases.names});
    const bool counts_rows = std::ranges::count(cases.names, row_parameter) == 0;
    if (counts_rows) axis.names.emplace(axis.names.begin(), row_parameter);
    for (std::size_t cell = 0; cell < cases.values.size(); ++cell) {
        const std::size_t row = cell / cases.names.size() + 1;
        if (counts_rows && cell % cases.names.size() == 0) axis.values.emplace_back(Number(row));
        axis.values.push_back(cases.values[cell]);
    }
}

void Variants::grow(std::size_t factor, Place place) {
    if (factor == 0) place.fail(R"(this sweep has no values, so it makes no job; a range leaves out its "to")");
    if (factor > most_ / size_) {
        place.fail(fmt::format("this takes the file past the limit of {} jobs: split it, or do more in each job",
                               max_jobs_in_file));
    }
    size_ *= factor;
}

std::vector<NamedValue> Variants::bindings(std::size_t variant) const {
    std::vector<NamedValue> bound;
    std::size_t stride = size_;
    for (const Axis& axis : axes_) {
        const std::size_t width = axis.names.size();
        const std::size_t rows = axis.values.size() / width;
        stride /= rows;
        const std::size_t row = variant / stride % rows;
        for (std::size_t column = 0; column < width; ++column) {
            bound.push_back({axis.names[column], axis.values[row * width + column]});
        }
    }
    return bound;
}

}  // namespace pdlb::io
