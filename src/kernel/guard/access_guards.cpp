// The checks that FunctionGuard puts around an access. A stray read gives zeros, and a stray write goes to a sink.

#include <clang/AST/Attr.h>
#include <clang/Basic/SourceManager.h>
#include <fmt/core.h>

#include "kernel/features/builtins.hpp"
#include "kernel/guard/function_guard.hpp"

namespace pdlb::kernel {
namespace {

constexpr std::size_t largest_partial_read = 1024;

/// A component has no address, so the whole vector is checked. Only `p->x` is left, as it has no lvalue for that.
const clang::Expr& without_components(const clang::Expr& lvalue) {
    const clang::Expr& value = *lvalue.IgnoreParens();
    if (const auto* components = llvm::dyn_cast<clang::ExtVectorElementExpr>(&value)) {
        return components->isArrow() ? value : without_components(*components->getBase());
    }
    const auto* element = llvm::dyn_cast<clang::ArraySubscriptExpr>(&value);
    const bool is_of_vector = element != nullptr && element->getBase()->getType()->isVectorType();
    return is_of_vector ? without_components(*element->getBase()) : value;
}

/// A built-in function's pointer argument, as it is written.
const clang::Expr& as_written(const clang::Expr& argument) {
    for (const clang::Expr* value = &argument;;) {
        const auto* cast = llvm::dyn_cast<clang::ImplicitCastExpr>(value);
        if (cast == nullptr || !cast->getSubExpr()->getType()->isPointerType() ||
            cast->getCastKind() == clang::CK_LValueToRValue)
            return *value;
        value = cast->getSubExpr();
    }
}

clang::QualType pointee_of(const clang::Expr& pointer) {
    return pointer.getType()->getPointeeType();
}

bool has_attribute_to_alias(clang::QualType type) {
    const auto* alias = type->getAs<clang::TypedefType>();
    return alias != nullptr &&
           (alias->getDecl()->hasAttr<clang::MayAliasAttr>() || has_attribute_to_alias(alias->desugar()));
}

}  // namespace

FunctionGuard::Checked FunctionGuard::new_site(const clang::Expr& at, bool writes, clang::QualType element,
                                               const std::string& bounds, std::size_t bytes) {
    const clang::SourceManager& sources = ast_.getSourceManager();
    const clang::PresumedLoc place = sources.getPresumedLoc(sources.getFileLoc(at.getExprLoc()));
    std::vector<GuardSite>& sites = context_.kernel.sites;
    sites.push_back({fmt::format("{}:{}", place.getFilename(), place.getLine()), writes, size_of(element)});
    const AddressSpace space = space_of(element);
    Checked checked{SiteId(sites.size() - 1), space, declare_pointer(space),
                    std::to_string(bytes > 0 ? bytes : size_of(element)), bounds};
    if (context_.spaces_with_lookup.contains(space))
        checked.bounds =
            fmt::format("PDLB_FIND({}, {}, {}, {})", unsigned(space), checked.pointer, checked.bytes, bounds);
    return checked;
}

std::string FunctionGuard::may_read(const Checked& checked, bool reads_partly) const {
    return fmt::format("PDLB_MAY({}, {}, {}, {}, {})", checked.site, reads_partly ? "PDLB_PARTIAL_READ" : "PDLB_READ",
                       checked.pointer, checked.bytes, checked.bounds);
}

/// A private copy of the value, with zeros for its bytes that are out of bounds.
std::string FunctionGuard::read_partly(const Checked& checked, std::size_t bytes) {
    scratch_bytes_ = std::max(scratch_bytes_, bytes);
    const std::string function = "pdlb_read_partly" + keyword_of(checked.space).substr(1);
    context_.definitions.insert(
        fmt::format("PDLB_DEFINE_PARTIAL_READ({}, __private, {})\n", function, keyword_of(checked.space)));
    return fmt::format("PDLB_READ_PARTLY({}, {}, {}, {})", function, checked.pointer, checked.bytes, checked.bounds);
}

std::string FunctionGuard::place_to_write(const Checked& checked, std::size_t bytes) {
    const bool is_global = checked.space == global_space;
    const bool is_local = checked.space == local_space;
    std::size_t& room = is_global ? context_.kernel.sink_bytes : is_local ? context_.local_sink_bytes : scratch_bytes_;
    room = std::max(room, bytes);
    if (is_local) context_.local_writes.push_back(checked.site);
    const char* sink = is_global ? "pdlb_g->sink" : is_local ? "pdlb_g->local_sink" : "pdlb_scratch";
    return fmt::format("PDLB_PLACE({}, {}, {}, {}, ({} void*){})", checked.site, checked.pointer, checked.bytes,
                       checked.bounds, keyword_of(checked.space), sink);
}

/// The type by which to access the lvalue through a plain pointer, which no longer shows a union or a packed struct.
std::string FunctionGuard::spelling_for(const AccessPath& path, clang::QualType type) {
    std::string name = spelling_of(type, ast_);
    const bool is_unaligned = path.is_packed || ast_.getTypeAlign(type) < ast_.getTypeAlign(type.getCanonicalType());
    if (!is_unaligned && !path.is_in_union && !has_attribute_to_alias(type)) return name;
    std::string alias = fmt::format("pdlb_v{}", names_++);
    declarations_ +=
        fmt::format(" typedef {} {} __attribute__((may_alias{}));", name, alias, is_unaligned ? ", aligned(1)" : "");
    return alias;
}

void FunctionGuard::guard_access(const clang::Expr& lvalue, bool writes) {
    const clang::Expr& whole = without_components(lvalue);
    const auto* arrow = llvm::dyn_cast<clang::ExtVectorElementExpr>(&whole);
    const AccessPath path = arrow != nullptr ? AccessPath{arrow->getBase()} : path_of(whole, ast_);
    if (path.pointer == nullptr && path.has_fixed_indices) return;
    if (arrow != nullptr) edits_.replace_token_after(arrow->getBase()->getEndLoc(), ".");

    const clang::QualType type = arrow != nullptr ? pointee_of(*path.pointer) : whole.getType();
    const std::string name = spelling_for(path, type);
    const std::size_t bytes = size_of(type);
    TextEdits::Wrap& wrap = edits_.wrap((arrow != nullptr ? *path.pointer : whole).getSourceRange());
    const Checked checked = new_site(whole, writes, type, bounds_of_object(path, nullptr));
    const std::string space = keyword_of(checked.space);
    const std::string pointer_type =
        fmt::format("{}{} {}*", name, type.isVolatileQualified() ? " volatile" : "", space);
    const std::string address = fmt::format("{} = ({} void*){}(", checked.pointer, space, arrow != nullptr ? "" : "&");
    // A private copy of a large struct could overflow the stack, so a stray read of one fails like a write.
    if (writes || (bytes > largest_partial_read && checked.space == global_space)) {
        wrap = {fmt::format("(*({})({}", pointer_type, address),
                fmt::format("), {}))", place_to_write(checked, bytes))};
        return;
    }
    const bool is_number = type->isArithmeticType() || type->isPointerType();
    const bool reads_partly = !is_number || (bytes > 1 && (context_.reinterprets_memory || path.is_packed));
    // The cast undoes the promotion of a short to an int, which would choose other overloads.
    wrap.before = fmt::format("({}({}", is_number ? "(" + name + ")" : "", address);
    wrap.after = fmt::format("), {} ? *({}){} : {}))", may_read(checked, reads_partly), pointer_type, checked.pointer,
                             reads_partly ? fmt::format("*({} __private*){}", name, read_partly(checked, bytes))
                                          : fmt::format("({})0", name));
}

void FunctionGuard::guard_builtin(const clang::CallExpr& call) {
    const clang::FunctionDecl* callee = call.getDirectCallee();
    if (callee == nullptr) throw Unguardable("it calls a block");
    const Builtin builtin{callee->getNameAsString()};
    const std::string& name = builtin.name;
    if (!callee->isImplicit() && ast_.getSourceManager().isWrittenInMainFile(callee->getFirstDecl()->getLocation()) &&
        !callee->hasAttr<clang::OverloadableAttr>() && name != "printf")
        throw Unguardable(fmt::format("it calls {}, which only the driver knows", name));
    std::vector<const clang::Expr*> pointers;
    for (const clang::Expr* argument : call.arguments()) {
        if (argument->getType()->isPointerType()) pointers.push_back(argument);
    }
    for (const clang::Expr* pointer : pointers) used_at_once_.insert(as_written(*pointer).IgnoreParens());

    if (builtin.moved_components() > 0) return guard_vector_move(call, name);
    if (builtin.is_async_copy()) return guard_async_copy(call, name);
    if (name.starts_with("write_image")) return guard_image_write(call, name);
    if (pointers.empty() || builtin.ignores_pointers()) return;
    if (!builtin.accesses_one_value()) throw Unguardable(fmt::format("it passes a pointer to {}", name));
    for (const clang::Expr* pointer : pointers) guard_pointer_argument(*pointer);
}

// The next functions erase a call's name where they need a condition. Its arguments then form a comma expression.

void FunctionGuard::guard_vector_move(const clang::CallExpr& call, const std::string& name) {
    const Builtin builtin{name};
    const bool writes = name.starts_with("vstore");
    const clang::Expr& index = *call.getArg(call.getNumArgs() - 2);
    const clang::Expr& argument = *call.getArg(call.getNumArgs() - 1);
    const clang::Expr& pointer = as_written(argument);
    const std::size_t element = size_of(pointee_of(argument));
    const std::size_t step = builtin.components_of_step() * element;
    const std::string count = declare("size_t");
    const std::string type = spelling_of(pointee_of(argument), ast_);

    edits_.wrap(index.getSourceRange(), fmt::format("{}{} = (size_t)(", writes ? "0, (" : "", count), ")");
    TextEdits::Wrap& wrap = edits_.wrap(pointer.getSourceRange());
    const Checked checked =
        new_site(call, writes, pointee_of(pointer), bounds_of(pointer), builtin.moved_components() * element);
    const std::string space = keyword_of(checked.space);
    wrap.before = fmt::format("{} = ({} char*)(", checked.pointer, space);
    wrap.after = fmt::format(") + {} * {}, ", count, step);
    if (writes) {
        wrap.after += fmt::format("({} {}*){})", type, space, place_to_write(checked, step));
        return;
    }
    edits_.replace(call.getCallee()->getSourceRange(), "");
    wrap.after += fmt::format("{0} ? {1}(0, ({2} const {3}*){4}) : {1}(0, ({2} const __private*){5})",
                              may_read(checked, true), name, type, space, checked.pointer, read_partly(checked, step));
}

void FunctionGuard::guard_pointer_argument(const clang::Expr& argument) {
    const clang::Expr& pointer = as_written(argument);
    const clang::Expr* lvalue = addressed_by(*pointer.IgnoreParens());
    const std::size_t bytes = size_of(pointee_of(argument));
    if (lvalue != nullptr && size_of(lvalue->getType()) >= bytes) {
        const AccessPath path = path_of(*lvalue, ast_);
        if (path.pointer == nullptr && path.has_fixed_indices) return;
    }
    TextEdits::Wrap& wrap = edits_.wrap(pointer.getSourceRange());
    const Checked checked = new_site(pointer, true, pointee_of(pointer), bounds_of(pointer), bytes);
    wrap.before = fmt::format("(({})({} = ({} void*)(", spelling_of(pointer.getType(), ast_), checked.pointer,
                              keyword_of(checked.space));
    wrap.after = fmt::format("), {}))", place_to_write(checked, bytes));
}

void FunctionGuard::guard_async_copy(const clang::CallExpr& call, const std::string& name) {
    const bool is_strided = call.getNumArgs() == 5;
    const std::string count = declare("size_t");
    const std::string stride = is_strided ? declare("size_t") : "1";
    edits_.replace(call.getCallee()->getSourceRange(), "");
    edits_.wrap(call.getArg(2)->getSourceRange(), count + " = (size_t)(", ")");
    if (is_strided) edits_.wrap(call.getArg(3)->getSourceRange(), stride + " = (size_t)(", ")");

    std::string pointers;
    std::string sides;
    std::vector<std::string> spaces;
    for (const unsigned index : {0U, 1U}) {
        const clang::Expr& pointer = *call.getArg(index);
        TextEdits::Wrap& wrap = edits_.wrap(pointer.getSourceRange());
        const Checked checked = new_site(call, index == 0, pointee_of(pointer), bounds_of(pointer));
        spaces.push_back(keyword_of(checked.space));
        wrap = {fmt::format("{} = ({} void*)(", checked.pointer, spaces.back()), ")"};
        pointers += fmt::format("({}){}, ", spelling_of(pointer.getType(), ast_), checked.pointer);
        sides += fmt::format("{}, {}, {}, {}, ", checked.site, checked.pointer,
                             checked.space == global_space ? stride : "1", checked.bounds);
    }
    const std::string function = "pdlb_copy_to" + spaces[0].substr(1);
    context_.definitions.insert(fmt::format("PDLB_DEFINE_COPY({}, {}, {})\n", function, spaces[0], spaces[1]));
    edits_.wrap(call.getArg(call.getNumArgs() - 1)->getSourceRange(),
                fmt::format("{}({}PDLB_COPIES({}, {}{}, {}), {}", name, pointers, function, sides, count,
                            size_of(pointee_of(*call.getArg(0))), is_strided ? stride + ", " : ""),
                ")");
}

void FunctionGuard::guard_image_write(const clang::CallExpr& call, const std::string& name) {
    const auto* image = llvm::dyn_cast<clang::DeclRefExpr>(call.getArg(0)->IgnoreParenImpCasts());
    if (image == nullptr || call.getNumArgs() != 3 || spelling_of(call.getArg(1)->getType(), ast_) != "int2")
        throw Unguardable("it writes an image that does not have two dimensions");
    const std::string own = image->getDecl()->getNameAsString();
    const std::string place = declare("int2");
    const std::string colour = declare(spelling_of(call.getArg(2)->getType(), ast_));
    const SiteId site = new_site(call, true, ast_.CharTy, "").site;
    const auto test = [&](const char* component, const char* extent) {
        return fmt::format("PDLB_HAS_INDEX({}, {}.{}, get_image_{}({}), {}u)", site, place, component, extent, own,
                           context_.add_object(fmt::format("the {} of image '{}'", extent, own), 1));
    };
    edits_.replace(call.getCallee()->getSourceRange(), "");
    edits_.replace(call.getArg(0)->getSourceRange(), "(void)0");
    edits_.wrap(call.getArg(1)->getSourceRange(), place + " = (", ")");
    const std::string in_width = test("x", "width");
    edits_.wrap(
        call.getArg(2)->getSourceRange(), colour + " = (",
        fmt::format("), {} && {} ? {}({}, {}, {}) : (void)0", in_width, test("y", "height"), name, own, place, colour));
}

}  // namespace pdlb::kernel
