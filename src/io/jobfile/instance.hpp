#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "io/formats/value.hpp"
#include "io/jobfile/definition.hpp"

namespace pdlb::io {

/// One of a definition's jobs: the values of its parameters and the layouts of its buffers, each worked out when it is
/// first needed. After `resolve_all` it no longer changes, and threads may share it.
class Instance final : public Scope {
public:
    /// Looks into the files and the other jobs that buffers start from.
    struct Finder {
        std::function<ArrayLayout(const BufferDefinition&, const Instance&)> layout;
        std::function<std::size_t(const BufferDefinition&, const Instance&)> frames;
    };

    /// `bindings` are the values that `sweep` and `each` give.
    Instance(std::shared_ptr<const JobDefinition> definition, std::span<const NamedValue> bindings, Finder finder);

    void resolve_all();
    /// Fails with the message of the first `require` that does not hold.
    void check_requirements() const;

    const JobDefinition& definition() const { return *definition_; }
    const Value& value(std::size_t parameter) const;
    Value evaluate(const ValueDefinition& value) const;
    /// Those that can be worked out.
    std::vector<NamedValue> parameters() const;

    Number number(Symbol symbol) const override;
    const ArrayLayout& layout(std::size_t buffer) const override;
    std::size_t frames(std::size_t buffer) const override;
    Number element(std::size_t buffer, std::size_t index) const override;

private:
    std::shared_ptr<const JobDefinition> definition_;
    Finder finder_;
    mutable std::vector<std::optional<Value>> values_;
    mutable std::vector<std::optional<ArrayLayout>> layouts_;
    mutable std::map<std::size_t, std::size_t> frames_;
};

/// One element of `type`, from one number for all its components or from one for each. With none, it is zero.
std::vector<std::byte> encode_element(const std::vector<Expression>& components, DataType type, const Scope& scope);

}  // namespace pdlb::io
