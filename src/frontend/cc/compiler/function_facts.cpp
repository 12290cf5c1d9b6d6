#include "frontend/cc/compiler/function_facts.hpp"

#include <clang/AST/Attr.h>
#include <clang/Basic/Builtins.h>

#include <tuple>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/openmp.hpp"

namespace pdlb::cc {

namespace {

void add_names(const clang::DeclContext& context, std::set<std::string>& names) {
    for (const clang::Decl* declaration : context.decls()) {
        const auto* named = llvm::dyn_cast<clang::NamedDecl>(declaration);
        if (const auto* tag = llvm::dyn_cast<clang::TagDecl>(declaration)) {
            add_names(*tag, names);
        } else if (named != nullptr && !llvm::isa<clang::FieldDecl, clang::LabelDecl>(named)) {
            names.insert(named->getNameAsString());
        }
    }
}

const clang::Stmt* node_at(const clang::CFGBlock* block, std::size_t at) {
    const auto element = (*block)[at].getAs<clang::CFGStmt>();
    return element ? element->getStmt() : nullptr;
}

/// Also those that Clang takes for unreachable, such as the `default` of a switch that names all of an enum's values.
std::vector<const clang::CFGBlock*> successors_of(const clang::CFGBlock& block) {
    std::vector<const clang::CFGBlock*> successors;
    for (const clang::CFGBlock::AdjacentBlock& edge : block.succs()) {
        for (const clang::CFGBlock* next : {edge.getReachableBlock(), edge.getPossiblyUnreachableBlock()}) {
            if (next != nullptr) successors.push_back(next);
        }
    }
    return successors;
}

/// Those from which a pointer is taken with no `&`, as in `p = s.array`.
std::set<const clang::VarDecl*> structs_pointed_into(const clang::Stmt* code) {
    std::set<const clang::Expr*> subscripted;
    for (const auto* element : nodes_in<clang::ArraySubscriptExpr>(code)) subscripted.insert(element->getBase());
    std::set<const clang::VarDecl*> structs;
    for (const auto* cast : nodes_in<clang::ImplicitCastExpr>(code)) {
        if (cast->getCastKind() != clang::CK_ArrayToPointerDecay || subscripted.contains(cast)) continue;
        const clang::VarDecl* owner = owner_of(cast->getSubExpr());
        if (owner != nullptr && owner->getType()->isRecordType()) structs.insert(owner);
    }
    return structs;
}

/// Such as the `n` of `double (*rows)[n]`, which is no node of Clang's tree.
std::set<const clang::Expr*> sizes_in_types(const clang::FunctionDecl& function) {
    std::set<const clang::Expr*> sizes;
    std::vector<const clang::Stmt*> waiting{function.getBody()};
    const auto add = [&](clang::QualType type) {
        while (!type.isNull() && type->isVariablyModifiedType()) {
            const clang::ArrayType* array = type->getAsArrayTypeUnsafe();
            const auto* sized = llvm::dyn_cast_or_null<clang::VariableArrayType>(array);
            if (sized != nullptr && sizes.insert(sized->getSizeExpr()).second) waiting.push_back(sized->getSizeExpr());
            type = array != nullptr ? array->getElementType() : type->getPointeeType();
        }
    };
    for (const clang::ParmVarDecl* parameter : function.parameters()) add(parameter->getOriginalType());
    while (!waiting.empty()) {
        const clang::Stmt* code = waiting.back();
        waiting.pop_back();
        for (const auto* expression : nodes_in<clang::Expr>(code)) {
            const auto* size = llvm::dyn_cast<clang::UnaryExprOrTypeTraitExpr>(expression);
            add(size != nullptr ? size->getTypeOfArgument() : expression->getType());
        }
        for (const auto* declarations : nodes_in<clang::DeclStmt>(code)) {
            for (const clang::Decl* each : declarations->decls()) {
                if (const auto* value = llvm::dyn_cast<clang::ValueDecl>(each)) add(value->getType());
                if (const auto* alias = llvm::dyn_cast<clang::TypedefNameDecl>(each)) add(alias->getUnderlyingType());
            }
        }
    }
    return sizes;
}

std::set<const clang::VarDecl*> variables_in_types(const clang::FunctionDecl& function) {
    std::set<const clang::VarDecl*> variables;
    for (const clang::Expr* size : sizes_in_types(function)) {
        for (const auto* name : nodes_in<clang::DeclRefExpr>(size)) variables.insert(variable_of(name));
    }
    return variables;
}

/// Whether a function does nothing with a parameter but read and write the number or pointer that it points to.
bool is_only_followed(const clang::ParmVarDecl& parameter, const clang::FunctionDecl& function) {
    if (variables_in_types(function).contains(&parameter)) return false;
    const clang::Stmt* body = function.getBody();
    std::set<const clang::Expr*> objects;
    for (const auto* cast : nodes_in<clang::ImplicitCastExpr>(body)) {
        if (cast->getCastKind() == clang::CK_LValueToRValue) objects.insert(cast->getSubExpr()->IgnoreParens());
    }
    for (const clang::Expr* target : targets_in(body)) objects.insert(target->IgnoreParens());
    const auto follows = [&](const clang::UnaryOperator* unary) {
        return unary->getOpcode() == clang::UO_Deref && objects.contains(unary) &&
               variable_of(unary->getSubExpr()) == &parameter;
    };
    return std::ranges::count(nodes_in<clang::DeclRefExpr>(body), &parameter, variable_of) ==
           std::ranges::count_if(nodes_in<clang::UnaryOperator>(body), follows);
}

/// The plain variables whose addresses go only to such parameters.
std::set<const clang::VarDecl*> variables_only_lent(const clang::FunctionDecl& function) {
    const clang::Stmt* body = function.getBody();
    clang::ASTContext& ast = function.getASTContext();
    std::map<const clang::ParmVarDecl*, bool> known;
    std::map<const clang::VarDecl*, long> loans;
    for (const auto* call : nodes_in<clang::CallExpr>(body)) {
        const clang::FunctionDecl* callee = definition_of(*call);
        for (unsigned at = 0; callee != nullptr && at < callee->getNumParams(); ++at) {
            const auto* address = llvm::dyn_cast<clang::UnaryOperator>(call->getArg(at)->IgnoreParenNoopCasts(ast));
            if (address == nullptr || address->getOpcode() != clang::UO_AddrOf ||
                !ast.hasSimilarType(address->getType(), callee->getParamDecl(at)->getType()))
                continue;
            const clang::VarDecl* variable = variable_of(address->getSubExpr());
            if (variable == nullptr || !variable->getType()->isScalarType()) continue;
            const auto [is_followed, is_new] = known.try_emplace(callee->getParamDecl(at));
            if (is_new) is_followed->second = is_only_followed(*is_followed->first, *callee);
            if (is_followed->second) ++loans[variable];
        }
    }
    std::set<const clang::VarDecl*> variables;
    for (const clang::VarDecl* variable : addressed_in(body)) --loans[variable];
    for (const auto& [variable, count] : loans) {
        if (count == 0) variables.insert(variable);
    }
    return variables;
}

}  // namespace

FunctionFacts::FunctionFacts(const clang::FunctionDecl& function, bool has_openmp) : function_(function) {
    const clang::Stmt* body = function.getBody();
    for (const clang::Stmt* code : code_run_by(body)) {
        std::ranges::copy(addressed_in(code), std::inserter(addressed_, addressed_.end()));
        for (const clang::Expr* target : targets_in(code)) changed_.insert(variable_of(target));
        for (const clang::Stmt* assembly : nodes_in<clang::AsmStmt>(code)) {
            for (const clang::Stmt* operand : assembly->children())
                addressed_.insert(owner_of(llvm::cast<clang::Expr>(operand)));
        }
    }
    if (nodes_in<clang::AsmStmt>(body).empty()) only_lent_ = variables_only_lent(function);
    // No other search looks inside types, so a pointer might reach whatever a size changes or takes the address of.
    for (const clang::Expr* size : sizes_in_types(function)) {
        std::vector<const clang::VarDecl*> unseen = addressed_in(size);
        for (const clang::Expr* target : targets_in(size)) unseen.push_back(owner_of(target));
        for (const auto* name : nodes_in<clang::DeclRefExpr>(size)) {
            if (name->getType()->isAggregateType()) unseen.push_back(variable_of(name));
        }
        for (const clang::VarDecl* variable : unseen) {
            addressed_.insert(variable);
            only_lent_.erase(variable);
        }
    }
    read_unseen_ = structs_pointed_into(body);
    addressed_.insert(read_unseen_.begin(), read_unseen_.end());
    read_unseen_.merge(variables_in_types(function));
    for (const clang::VarDecl* variable : declared_in(body)) own_names_.insert(variable->getNameAsString());
    add_names(function, own_names_);
    for (const clang::VarDecl* parameter : function.parameters()) own_names_.insert(parameter->getNameAsString());
    for (const auto* binary : nodes_in<clang::BinaryOperator>(body)) {
        if (binary->getOpcode() == clang::BO_Assign) overwritten_.insert(target_of(*binary));
    }
    if (has_openmp) directive_names_ = names_in_directives(*body, ast());
    for (const clang::Stmt* statement : nodes_in<clang::Stmt>(directive_names_.empty() ? nullptr : body)) {
        if (!has_directive(*statement, ast())) continue;
        for (const clang::Stmt* node : nodes_in<clang::Stmt>(statement)) directed_[node] = statement;
    }
    clang::CFG::BuildOptions options;
    options.setAllAlwaysAdd();
    graph_ = clang::CFG::buildCFG(&function, function.getBody(), &ast(), options);
}

bool FunctionFacts::escapes(const clang::VarDecl& variable) const {
    return !variable.hasLocalStorage() || addressed_.contains(&variable) || variable.hasAttr<clang::CleanupAttr>();
}

bool FunctionFacts::may_stay_pointed_to(const clang::VarDecl& variable) const {
    return escapes(variable) && !(variable.hasLocalStorage() && only_lent_.contains(&variable));
}

bool FunctionFacts::can_name(const clang::VarDecl& global) const {
    return global.isFileVarDecl() && !own_names_.contains(global.getNameAsString()) &&
           offset_of(global.getLocation(), ast()) < offset_of(function_.getBeginLoc(), ast());
}

std::optional<long> FunctionFacts::constant_of(const clang::VarDecl& variable) const {
    const bool is_fixed =
        variable.getType().isConstQualified() || (!escapes(variable) && !changed_.contains(&variable));
    const clang::Expr* first = variable.getAnyInitializer();
    clang::Expr::EvalResult result;
    if (!is_fixed || variable.isWeak() || !scalar_of(variable.getType(), ast()) || first == nullptr ||
        !first->EvaluateAsInt(result, ast())) {
        return std::nullopt;
    }
    return result.Val.getInt().tryExtValue();
}

bool FunctionFacts::is_temporary(const clang::VarDecl& array, const Region& region) const {
    if (escapes(array) || !array.getType()->isArrayType()) return false;
    std::set<const clang::Expr*> harmless;
    for (const clang::Stmt* statement : region) {
        const std::vector<const clang::DeclRefExpr*> names = nodes_in<clang::DeclRefExpr>(statement);
        harmless.insert(names.begin(), names.end());
    }
    const clang::Stmt* body = function_.getBody();
    for (const auto* element : nodes_in<clang::ArraySubscriptExpr>(body)) {
        const clang::Expr* base = element;
        while (const auto* inner = llvm::dyn_cast<clang::ArraySubscriptExpr>(base))
            base = inner->getBase()->IgnoreParenImpCasts();
        if (element->getType()->isScalarType()) harmless.insert(base);
    }
    for (const auto* size : nodes_in<clang::UnaryExprOrTypeTraitExpr>(body)) {
        if (!size->isArgumentType()) harmless.insert(size->getArgumentExpr()->IgnoreParens());
    }
    // A `memset` that stands as a statement keeps no pointer.
    for (const auto* block : nodes_in<clang::CompoundStmt>(body)) {
        for (const clang::Stmt* statement : block->body()) {
            const auto* call = llvm::dyn_cast<clang::CallExpr>(statement);
            if (call != nullptr && call->getBuiltinCallee() == clang::Builtin::BImemset)
                harmless.insert(call->getArg(0)->IgnoreParenImpCasts());
        }
    }
    const auto may_keep_pointer = [&](const clang::DeclRefExpr* name) {
        return variable_of(name) == &array && !harmless.contains(name);
    };
    return std::ranges::none_of(nodes_in<clang::DeclRefExpr>(body), may_keep_pointer) &&
           !reaches_read(array, region, false);
}

bool FunctionFacts::is_read_after(const clang::VarDecl& variable, const Region& region) const {
    const auto [known, is_new] = known_reads_.try_emplace({&variable, region});
    if (is_new) known->second = escapes(variable) || reaches_read(variable, region, true);
    return known->second;
}

bool FunctionFacts::starts_between(const clang::Stmt* node, unsigned begin, unsigned end) const {
    if (node == nullptr) return false;
    const auto [start, is_new] = starts_.try_emplace(node);
    if (is_new) start->second = offset_of(node->getBeginLoc(), ast());
    return start->second >= begin && start->second <= end;
}

bool FunctionFacts::outlasts_pass(const clang::VarDecl& variable, const clang::ForStmt& loop,
                                  const clang::Stmt& whole) const {
    if (!graph_ || read_unseen_.contains(&variable)) return true;
    const auto is_in = [&](const clang::Stmt* node, const clang::Stmt& code) {
        return starts_between(node, offset_of(code.getBeginLoc(), ast()), offset_of(code.getEndLoc(), ast()));
    };
    // The last is a statement under a directive, which has set the variable. It may have set a copy, or have been run
    // by another thread, so the old value counts again after it.
    using Position = std::pair<const clang::CFGBlock*, const clang::Stmt*>;
    const auto follow = [&](const clang::CFGBlock* block, const clang::Stmt*& hiding) -> std::optional<bool> {
        for (std::size_t at = 0; at < block->size(); ++at) {
            const clang::Stmt* node = node_at(block, at);
            if (node == nullptr || (hiding != nullptr && is_in(node, *hiding))) continue;
            hiding = nullptr;
            if (!is_in(node, whole)) return false;
            const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(node);
            if (name != nullptr && variable_of(name) == &variable && !overwritten_.contains(name)) return true;
            const auto* declaration = llvm::dyn_cast<clang::DeclStmt>(node);
            if (declaration != nullptr && declaration->isSingleDecl() && declaration->getSingleDecl() == &variable)
                return false;
            if (variable_of(target_of(*node)) != &variable) continue;
            if (!directed_.contains(node) || directed_.at(node) == &whole || directed_.at(node) == &loop) return false;
            hiding = directed_.at(node);
        }
        return std::nullopt;
    };
    std::vector<Position> waiting;
    for (const clang::CFGBlock* block : *graph_) {
        if (block->getTerminatorStmt() == &loop) waiting.emplace_back(block, nullptr);
    }
    for (std::set<Position> seen; !waiting.empty();) {
        auto [block, hiding] = waiting.back();
        waiting.pop_back();
        if (!seen.emplace(block, hiding).second) continue;
        const std::optional<bool> is_read = follow(block, hiding);
        if (is_read == true) return true;
        if (is_read) continue;
        for (const clang::CFGBlock* next : successors_of(*block)) waiting.emplace_back(next, hiding);
    }
    return false;
}

/// A later run of the region itself counts only if `counts_region`.
bool FunctionFacts::reaches_read(const clang::VarDecl& variable, const Region& region, bool counts_region) const {
    if (!graph_ || read_unseen_.contains(&variable) || directive_names_.contains(variable.getNameAsString()))
        return true;
    const unsigned begin = offset_of(region.front()->getBeginLoc(), ast());
    const unsigned end = offset_of(region.back()->getEndLoc(), ast());
    const auto is_inside = [&](const clang::Stmt* node) { return starts_between(node, begin, end); };

    using Position = std::tuple<const clang::CFGBlock*, std::size_t, bool>;  // The last: the region has been left.
    std::vector<Position> waiting;
    for (const clang::CFGBlock* block : *graph_) {
        // Only from the last of the nodes in a row can the region be left.
        for (std::size_t at = 0; at < block->size(); ++at) {
            if (is_inside(node_at(block, at)) && (at + 1 == block->size() || !is_inside(node_at(block, at + 1))))
                waiting.emplace_back(block, at, false);
        }
    }
    std::set<Position> seen;
    while (!waiting.empty()) {
        auto [block, at, has_left] = waiting.back();
        waiting.pop_back();
        if (at == block->size()) {
            if (!seen.emplace(block, at, has_left).second) continue;
            for (const clang::CFGBlock* next : successors_of(*block)) waiting.emplace_back(next, 0, has_left);
            continue;
        }
        const clang::Stmt* node = node_at(block, at);
        has_left = has_left || !is_inside(node);
        if (has_left && node != nullptr && (counts_region || !is_inside(node))) {
            const auto* name = llvm::dyn_cast<clang::DeclRefExpr>(node);
            if (name != nullptr && variable_of(name) == &variable && !overwritten_.contains(name)) return true;
            const auto* declaration = llvm::dyn_cast<clang::DeclStmt>(node);
            if (declaration != nullptr && declaration->isSingleDecl() && declaration->getSingleDecl() == &variable)
                continue;
            if (variable_of(target_of(*node)) == &variable && !directed_.contains(node)) continue;
        }
        // Nothing counts until the region is left, which cannot happen before its last node in a row.
        if (!has_left && at + 1 < block->size() && is_inside(node_at(block, at + 1))) continue;
        waiting.emplace_back(block, at + 1, has_left);
    }
    return false;
}

}  // namespace pdlb::cc
