// How StatementWriter handles structs and arrays as wholes: number by number.

#include <fmt/core.h>

#include <algorithm>

#include "frontend/cc/compiler/callees.hpp"
#include "frontend/cc/compiler/helpers.hpp"
#include "frontend/cc/compiler/statement_writer.hpp"
#include "frontend/cc/polyhedral/code_text.hpp"

namespace pdlb::cc {
namespace {

constexpr long most_copied_bytes = 2048;

/// The type of each number in it, in order. None for what is no number, such as a pointer.
std::vector<std::optional<Scalar>> number_types(clang::QualType type, const clang::Stmt& at,
                                                const clang::ASTContext& ast) {
    if (bytes_of(type, ast) > most_copied_bytes) {
        throw Unfit(fmt::format("it copies or initializes more than {} bytes at once; pass a pointer, or declare that "
                                "outside the loop",
                                most_copied_bytes),
                    line_of(at, ast));
    }
    const std::vector<Part> parts = parts_of(type, ast);
    if (parts.empty() && type->isStructureType())
        throw Unfit("it copies a struct that has bit-fields; use its other members one by one", line_of(at, ast));
    if (parts.empty()) return {scalar_of(type, ast)};
    std::vector<std::optional<Scalar>> types;
    for (const Part& part : parts) std::ranges::copy(number_types(part.type, at, ast), std::back_inserter(types));
    return types;
}

}  // namespace

void StatementWriter::for_each_number(const Place& place, clang::QualType type, const clang::Expr& at,
                                      const std::function<void(const Place&, clang::QualType)>& visit) {
    const std::vector<Part> parts = parts_of(type, ast_);
    if (parts.empty()) visit(place, type);
    for (const Part& part : parts) for_each_number(places().of_part(place, type, part, at), part.type, at, visit);
}

StatementWriter::Numbers StatementWriter::temporaries(clang::QualType type, const clang::Stmt& at) {
    Numbers numbers;
    for (const std::optional<Scalar>& each : number_types(type, at, ast_))
        numbers.push_back({each ? temporary(*each) : "", Interval::between(1, 0)});
    return numbers;
}

std::string StatementWriter::copied(Numbers& to, const Numbers& from) {
    std::string lines;
    for (std::size_t at = 0; at < to.size(); ++at) {
        if (to[at].text.empty()) continue;
        lines += fmt::format("{} = {};\n", to[at].text, grouped(from.at(at).text));
        to[at].interval = to[at].interval.with(Interval::Kind::hull, from[at].interval);
    }
    return lines;
}

StatementWriter::Numbers StatementWriter::load(const Place& place, clang::QualType type, const clang::Expr& at,
                                               bool is_linear) {
    if (ast_.getBaseElementType(type).isVolatileQualified()) scope_.scalar(type, at);
    Numbers numbers = temporaries(type.getUnqualifiedType(), at);
    Numbers read;
    for_each_number(place, type, at, [&](const Place& each, clang::QualType own) {
        const bool is_number = scalar_of(own.getUnqualifiedType(), ast_).has_value();
        read.push_back(is_number ? access(each, own, {.reads = true, .is_linear = is_linear}, at) : Number{});
    });
    prelude_ += copied(numbers, read);
    return numbers;
}

std::string StatementWriter::store(const Place& place, clang::QualType type, const Numbers& numbers,
                                   const clang::Expr& at, bool is_linear) {
    std::string lines;
    auto next = numbers.begin();
    for_each_number(place, type, at, [&](const Place& each, clang::QualType own) {
        const Number& number = *next++;
        // The nest's own struct need not get what no kernel can use.
        if (!scalar_of(own, ast_) && each.is_path() && scope_.is_local(*each.root->variable)) return;
        const Mode mode{.writes = true, .is_last = true, .is_linear = is_linear};
        lines += fmt::format("{} = {};\n", access(each, own, mode, at).text, number.text);
        if (each.is_path()) revise(*each.root, number.interval);
    });
    return lines;
}

StatementWriter::Numbers StatementWriter::numbers_of_list(const clang::InitListExpr& list) {
    if (list.isTransparent() || list.getType()->isScalarType()) return numbers_of(*list.getInit(0));
    const std::vector<Part> parts = parts_of(list.getType(), ast_);
    if (parts.empty() || list.isStringLiteralInit()) refuse(list, "it initializes a union, bit-fields or a string");
    if (has_effects(list)) refuse(list, "an initializer in it changes something; do that in a statement of its own");
    number_types(list.getType(), list, ast_);
    Numbers numbers;
    for (unsigned at = 0; at < parts.size(); ++at) {
        const clang::Expr* given = at < list.getNumInits() ? list.getInit(at) : nullptr;
        if (given != nullptr && !llvm::isa<clang::ImplicitValueInitExpr>(given)) {
            std::ranges::copy(numbers_of(*given), std::back_inserter(numbers));
        } else {
            numbers.resize(numbers.size() + number_types(parts[at].type, list, ast_).size(),
                           {"0", Interval::exactly(0)});
        }
    }
    return numbers;
}

StatementWriter::Numbers StatementWriter::numbers_of_choice(const clang::ConditionalOperator& choice) {
    Numbers result = temporaries(choice.getType(), choice);
    const std::string test = truth(*choice.getCond());
    const auto taking = [&](const clang::Expr& side) {
        return is_dead() ? "" : hoisted([&] { return copied(result, numbers_of(side)); }).lines();
    };
    const auto [yes, no] = branches(
        *choice.getCond(), [&] { return taking(*choice.getTrueExpr()); },
        [&] { return taking(*choice.getFalseExpr()); }, false);
    prelude_ += block_of(fmt::format("if ({})", test), yes) + block_of("else", no);
    return result;
}

StatementWriter::Numbers StatementWriter::numbers_of(const clang::Expr& given) {
    const clang::Expr& plain = *given.IgnoreParens();
    if (const auto* list = llvm::dyn_cast<clang::InitListExpr>(&plain)) return numbers_of_list(*list);
    if (plain.getType()->isScalarType()) {
        Numbers result = temporaries(plain.getType().getUnqualifiedType(), plain);
        const std::string text = expression(plain);
        type_text(plain.getType().getUnqualifiedType(), plain);
        prelude_ += copied(result, {{text, intervals_.of(plain)}});
        return result;
    }
    if (const auto* literal = llvm::dyn_cast<clang::CompoundLiteralExpr>(&plain))
        return numbers_of(*literal->getInitializer());
    if (const auto* cast = llvm::dyn_cast<clang::CastExpr>(&plain);
        cast != nullptr && (cast->getCastKind() == clang::CK_LValueToRValue || cast->getCastKind() == clang::CK_NoOp))
        return numbers_of(*cast->getSubExpr());
    if (plain.isLValue()) return load(held(places().of_object(plain)), plain.getType(), plain);
    if (const auto* choice = llvm::dyn_cast<clang::ConditionalOperator>(&plain)) return numbers_of_choice(*choice);
    if (const auto* call = llvm::dyn_cast<clang::CallExpr>(&plain)) {
        if (definition_of(*call) == nullptr) helpers_.callee_of(*call);  // It says why not.
        return inline_call(*call, *definition_of(*call));
    }
    const auto* binary = llvm::dyn_cast<clang::BinaryOperator>(&plain);
    if (binary == nullptr || binary->getOpcode() != clang::BO_Assign) refuse_form(plain);
    Numbers numbers = numbers_of(*binary->getRHS());
    const Place place = held(places().of_object(*binary->getLHS()));
    const std::string lines = store(place, binary->getLHS()->getType(), numbers, *binary->getLHS());
    prelude_ += lines;
    return numbers;
}

std::string StatementWriter::member(const clang::MemberExpr& given) {
    const auto* inner = llvm::dyn_cast<clang::MemberExpr>(given.getBase()->IgnoreParens());
    if (inner != nullptr || !scalar_of(given.getType(), ast_)) refuse_form(given);
    const Numbers numbers = numbers_of(*given.getBase());
    std::size_t position = 0;
    for (const Part& part : parts_of(given.getBase()->getType(), ast_)) {
        if (part.field == given.getMemberDecl()) {
            intervals_.note(given, numbers[position].interval);
            return numbers[position].text;
        }
        position += number_types(part.type, given, ast_).size();
    }
    refuse_form(given);
}

/// What `memset` puts in each element. Empty for a copy.
StatementWriter::Numbers StatementWriter::filling(const MemoryCall& call) {
    if (call.from) return {};
    const clang::Expr& byte = *call.call->getArg(1);
    clang::Expr::EvalResult known;
    const bool is_zero = byte.EvaluateAsInt(known, ast_) && known.Val.getInt() == 0;
    const std::string text = is_zero ? "0" : numbers_of(byte).front().text;
    Numbers numbers;
    for (const std::optional<Scalar>& type : number_types(call.to.element, byte, ast_)) {
        if (is_zero || !type) {
            numbers.push_back({"0", Interval::exactly(0)});
            continue;
        }
        numbers.push_back({fmt::format("as_{}(({})(0x0101010101010101UL * (uchar){}))", opencl_type(*type),
                                       opencl_type(bits_of(*type)), grouped(text))});
    }
    return numbers;
}

std::vector<Place> StatementWriter::starts_of(const MemoryCall& call) {
    std::vector starts{held(places().of_pointer(*call.to.pointer))};
    if (call.from) starts.push_back(held(places().of_pointer(*call.from->pointer)));
    long bytes = 0;
    for (const std::optional<Scalar>& type : number_types(call.to.element, *call.call, ast_))
        bytes += type ? long(size_of(*type)) : 0;
    for (std::size_t side = 0; side < starts.size(); ++side) {
        const Place& start = starts[side];
        if (!start.root) refuse(*call.call, "it copies or fills through a null pointer");
        // It must stay within a variable, and within a member of a mixed struct, whose neighbours have other types.
        const bool is_in_mixed = start.units && start.units->is_mixed;
        if (!is_in_mixed && !start.is_path()) continue;
        const clang::Expr& pointer = *(side == 0 ? call.to : *call.from).pointer;
        const clang::QualType given = pointer.IgnoreParenImpCasts()->getType();
        const clang::QualType whole = is_in_mixed && given->isArrayType() ? given : pointer.getType()->getPointeeType();
        const long most = bytes_of(whole, ast_) / bytes_of(call.to.element, ast_);
        scope_.require_no_wrap(call.count.gt_set(constant(most)), flow_.where);
    }
    if (bytes != bytes_of(call.to.element, ast_) && !scope_.is_local(*starts.front().root->variable))
        refuse(*call.call, "it copies or fills structs that have gaps or pointers; assign to their members");
    if (call.may_overlap && starts.front().root->key() == starts.back().root->key())
        refuse(*call.call, "its 'memmove' moves elements within one array");
    return starts;
}

std::string StatementWriter::element_lines(const MemoryCall& call, const std::vector<Place>& starts, Numbers numbers,
                                           const std::string& iterator) {
    PlaceFinder finder = places();
    const auto is_linear = [](const Place& place) { return place.subscripts.size() == 1; };
    if (call.from) {
        const Place from = call.from->element_at(starts.back(), parameter(iterator), finder, ast_);
        numbers = load(from, call.from->element, *call.from->pointer, is_linear(from));
        if (const std::optional<Scalar> type = scalar_of(call.to.element, ast_);
            type != scalar_of(call.from->element, ast_))
            numbers = {
                {fmt::format("as_{}({})", opencl_type(scope_.scalar(call.to.element, *call.call)), numbers[0].text)}};
    }
    const Place to = call.to.element_at(starts.front(), parameter(iterator), finder, ast_);
    return store(to, call.to.element, numbers, *call.to.pointer, is_linear(to));
}

std::string StatementWriter::one_element(const MemoryCall& call, const std::string& iterator) {
    return is_dead() ? ""
                     : hoisted([&] { return element_lines(call, starts_of(call), filling(call), iterator); }).lines();
}

std::string StatementWriter::memory_loop(const MemoryCall& call) {
    const std::vector<Place> starts = starts_of(call);
    const Numbers numbers = filling(call);
    const std::string iterator = scope_.nest.inner_iterators.emplace_back(scope_.nest.new_name("element"));
    const std::string head =
        fmt::format("for (long {0} = 0; {0} < {1}; ++{0})", iterator, grouped(c_text(call.count, flow_.where)));
    const Flow before = flow_;
    narrow_to(call.passes(iterator));
    const std::string lines =
        is_dead() ? "" : hoisted([&] { return element_lines(call, starts, numbers, iterator); }).lines();
    const bool always_runs = before.where.is_subset(call.count.gt_set(constant(0)));
    if (!always_runs) flow_ = before;
    flow_.where = before.where;
    return block_of(head, lines);
}

}  // namespace pdlb::cc
