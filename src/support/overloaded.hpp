#pragma once

namespace pdlb::inline support {

/// One visitor of a variant, from a lambda for each of its kinds.
template <class... Lambdas>
struct Overloaded : Lambdas... {
    using Lambdas::operator()...;
};
template <class... Lambdas>
Overloaded(Lambdas...) -> Overloaded<Lambdas...>;

}  // namespace pdlb::inline support
