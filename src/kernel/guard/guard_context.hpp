#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "kernel/analysis/guarded_kernel.hpp"
#include "kernel/guard/syntax.hpp"
#include "kernel/guard/text_edits.hpp"

namespace pdlb::kernel {

/// What the functions of one guarded kernel share.
struct GuardContext {
    explicit GuardContext(clang::ASTContext& tree) : ast(tree), edits(tree) {}

    /// Adds an object, and gives its tag.
    std::uint32_t add_object(std::string description, std::size_t element_bytes);
    /// Gives an object a place in the work-item's table, and returns the statement that stores its bounds there.
    std::string registration(std::uint32_t tag, AddressSpace space, const std::string& bounds);
    /// The same as a whole statement, if it is needed for a variable whose address other work-items may pass on.
    std::string shared_registration(const clang::VarDecl& variable);
    std::uint32_t tag_of(const clang::VarDecl& variable);
    std::string bounds_of(const clang::VarDecl& variable);
    /// Whether any work-group function can be reached from `statement`.
    bool synchronizes(const clang::Stmt* statement);

    clang::ASTContext& ast;
    TextEdits edits;
    GuardedKernel kernel{.objects = {{"a null pointer"}}};
    bool reinterprets_memory = false;  ///< A number may then lie across the end of a buffer.
    /// The spaces in which some pointer's origin is lost, as found by an earlier pass, and as found by this one.
    std::set<AddressSpace> spaces_with_lookup;
    std::set<AddressSpace> spaces_needing_lookup;
    std::vector<std::pair<std::uint32_t, AddressSpace>> table;
    std::map<const clang::Decl*, std::uint32_t> tags;
    std::set<std::string> definitions;  ///< Of the functions that the checks need.
    std::vector<SiteId> local_writes;
    std::size_t local_sink_bytes = 0;

private:
    std::map<const clang::FunctionDecl*, bool> synchronizing_;
};

}  // namespace pdlb::kernel
