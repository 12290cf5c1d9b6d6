#include "kernel/guard/guard_context.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace pdlb::kernel {

std::uint32_t GuardContext::add_object(std::string description, std::size_t element_bytes) {
    if (kernel.objects.size() == object_tag::unknown_object) throw Unguardable("it has too many arrays");
    kernel.objects.push_back({std::move(description), element_bytes});
    return std::uint32_t(kernel.objects.size() - 1) << object_tag::object_shift;
}

std::string GuardContext::registration(std::uint32_t tag, AddressSpace space, const std::string& bounds) {
    const auto index = std::size_t(std::ranges::find(table, std::pair(tag, space)) - table.begin());
    if (index == table.size()) table.emplace_back(tag, space);
    return fmt::format("pdlb_g->objects[{}] = {}", index, bounds);
}

bool GuardContext::synchronizes(const clang::Stmt* statement) {
    return contains(statement, [&](const clang::Stmt& each) {
        if (const clang::FunctionDecl* callee = own_callee(each)) {
            if (synchronizing_.try_emplace(callee).second) synchronizing_[callee] = synchronizes(callee->getBody());
            return synchronizing_[callee];
        }
        const auto* call = llvm::dyn_cast<clang::CallExpr>(&each);
        if (call == nullptr || call->getDirectCallee() == nullptr) return false;
        const std::string name = call->getDirectCallee()->getNameAsString();
        return !name.starts_with("get_") && (name == "barrier" || name.find("group") != name.npos);
    });
}

std::string GuardContext::shared_registration(const clang::VarDecl& variable) {
    const AddressSpace space = space_of(variable.getType());
    if (space == private_space || !spaces_with_lookup.contains(space) || variable.getType()->isSamplerT()) return "";
    return " " + registration(tag_of(variable), space, bounds_of(variable)) + ";";
}

std::uint32_t GuardContext::tag_of(const clang::VarDecl& variable) {
    const auto [entry, is_new] = tags.try_emplace(variable.getCanonicalDecl());
    if (!is_new) return entry->second;
    const clang::QualType type = variable.getType();
    return entry->second = add_object(
               fmt::format("{} {} '{}'", keyword_of(space_of(type)).substr(2),
                           type->isArrayType() ? "array" : "variable", variable.getNameAsString()),
               type->isArrayType() ? std::size_t(ast.getTypeSizeInChars(ast.getBaseElementType(type)).getQuantity())
                                   : 0);
}

std::string GuardContext::bounds_of(const clang::VarDecl& variable) {
    return fmt::format("PDLB_OBJECT(({0} void*)&{1}, sizeof({1}), {2}u)", keyword_of(space_of(variable.getType())),
                       variable.getNameAsString(), tag_of(variable));
}

}  // namespace pdlb::kernel
