#include "io/jobfile/instance.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace pdlb::io {

Instance::Instance(std::shared_ptr<const JobDefinition> definition, std::span<const NamedValue> bindings, Finder finder)
    : definition_(std::move(definition)),
      finder_(std::move(finder)),
      values_(definition_->parameters.size()),
      layouts_(definition_->buffers.size()) {
    for (std::size_t index = 0; index < values_.size(); ++index) {
        const ParameterDefinition& parameter = definition_->parameters[index];
        if (parameter.value) continue;
        const auto bound = std::ranges::find(bindings, parameter.name, &NamedValue::name);
        if (bound != bindings.end()) values_[index] = bound->value;
    }
}

void Instance::resolve_all() {
    for (std::size_t index = 0; index < values_.size(); ++index) value(index);
    for (std::size_t index = 0; index < layouts_.size(); ++index) layout(index);
    for (const std::uint32_t buffer : definition_->counted_buffers) frames(buffer);
    finder_ = {};
}

void Instance::check_requirements() const {
    for (const auto& [condition, message] : definition_->requirements) {
        if (condition.evaluate(*this) == 0) condition.place().fail(message.expand(*this));
    }
}

Value Instance::evaluate(const ValueDefinition& value) const {
    if (const auto* expression = std::get_if<Expression>(&value)) return expression->evaluate(*this);
    return std::get<TextTemplate>(value).expand(*this);
}

const Value& Instance::value(std::size_t parameter) const {
    std::optional<Value>& known = values_[parameter];
    if (known) return *known;
    const ParameterDefinition& definition = definition_->parameters[parameter];
    if (!definition.value) {
        definition.place.fail(fmt::format(R"('{}' differs from job to job, so "sweep" and "each" cannot depend on it: )"
                                          R"(work out what does in "params")",
                                          definition.name));
    }
    return known.emplace(evaluate(*definition.value));
}

std::vector<NamedValue> Instance::parameters() const {
    std::vector<NamedValue> all;
    all.reserve(values_.size());
    for (std::size_t index = 0; index < values_.size(); ++index) {
        const std::string& name = definition_->parameters[index].name;
        try {
            if (!name.empty()) all.push_back({name, value(index)});
        } catch (const Error&) {
            // Making the job reports it.
        }
    }
    return all;
}

Number Instance::number(Symbol symbol) const {
    const Value& held = value(symbol.index);
    if (const auto number = number_in(held)) return *number;
    if (const auto number = parse_number(std::get<std::string>(held))) return *number;
    if (std::get<std::string>(held).empty()) {
        throw InputError(
            fmt::format("'{}' is empty, where a number is needed", definition_->parameters[symbol.index].name));
    }
    throw InputError(fmt::format("'{}' is the text \"{}\", where a number is needed",
                                 definition_->parameters[symbol.index].name, std::get<std::string>(held)));
}

const ArrayLayout& Instance::layout(std::size_t buffer) const {
    std::optional<ArrayLayout>& known = layouts_[buffer];
    return known ? *known : known.emplace(finder_.layout(definition_->buffers[buffer], *this));
}

std::size_t Instance::frames(std::size_t buffer) const {
    if (const auto known = frames_.find(buffer); known != frames_.end()) return known->second;
    return frames_[buffer] = finder_.frames(definition_->buffers[buffer], *this);
}

Number Instance::element(std::size_t, std::size_t) const {
    throw std::logic_error("an expression outside the steps reads a buffer");
}

std::vector<std::byte> encode_element(const std::vector<Expression>& components, DataType type, const Scope& scope) {
    std::vector<std::byte> element(type.size());
    if (components.empty()) return element;
    if (components.size() != 1 && components.size() != type.width) {
        components[0].place().fail(fmt::format("{} numbers cannot fill a {}: give one, or one for each component",
                                               components.size(), type.name()));
    }
    for (std::size_t index = 0; index < type.width; ++index) {
        const Expression& component = components[index % components.size()];
        component.place().blame(
            [&] { encode_scalar(component.evaluate(scope), type.scalar, &element[index * size_of(type.scalar)]); });
    }
    return element;
}

}  // namespace pdlb::io
