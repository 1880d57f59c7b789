#include "graph/dim.h"

enum { SYMBOL_BITS = 11, COEFFICIENT_SHIFT = SYMBOL_BITS * DIM_MAX_FACTORS };
#define COEFFICIENT_LIMIT (INT64_C(1) << (60 - COEFFICIENT_SHIFT))

static dim pack(dim_product product)
{
    if (product.count == 0 || product.coefficient == 0)
        return product.coefficient;
    if (product.count > DIM_MAX_FACTORS || product.coefficient < 0 ||
        product.coefficient >= COEFFICIENT_LIMIT)
        return DIM_UNKNOWN;
    int64_t bits = product.coefficient << COEFFICIENT_SHIFT;
    for (size_t i = 0; i < product.count; i++) {
        /* Sorted, so that a*b equals b*a. */
        size_t place = 0;
        for (size_t j = 0; j < product.count; j++)
            place += product.symbols[j] < product.symbols[i] ||
                     (product.symbols[j] == product.symbols[i] && j < i);
        bits |= (int64_t)(product.symbols[i] + 1) << (SYMBOL_BITS * place);
    }
    return DIM_UNKNOWN + bits;
}

dim dim_symbol(size_t index)
{
    return index < DIM_MAX_SYMBOLS ? pack((dim_product){1, 1, {index}}) : DIM_UNKNOWN;
}

dim_product dim_factors(dim d)
{
    if (dim_is_known(d))
        return (dim_product){.coefficient = d};
    int64_t bits = d - DIM_UNKNOWN;
    dim_product product = {.coefficient = bits >> COEFFICIENT_SHIFT};
    for (size_t i = 0; i < DIM_MAX_FACTORS; i++) {
        size_t stored = (size_t)(bits >> (SYMBOL_BITS * i)) & DIM_MAX_SYMBOLS;
        if (stored > 0)
            product.symbols[product.count++] = stored - 1;
    }
    return product;
}

static dim combine_like_terms(dim a, dim b, bool subtract)
{
    if (b == 0)
        return a;
    dim number;
    if (dim_is_known(a) && dim_is_known(b) &&
        !(subtract ? __builtin_sub_overflow(a, b, &number) : __builtin_add_overflow(a, b, &number)))
        return number;
    if (a == DIM_UNKNOWN || b == DIM_UNKNOWN)
        return DIM_UNKNOWN;
    dim_product left = dim_factors(a), right = dim_factors(b), result = right;
    bool overflow =
        subtract ? __builtin_sub_overflow(left.coefficient, right.coefficient, &result.coefficient)
                 : __builtin_add_overflow(left.coefficient, right.coefficient, &result.coefficient);
    left.coefficient = right.coefficient = 1;
    return overflow || (a != 0 && pack(left) != pack(right)) ? DIM_UNKNOWN : pack(result);
}

dim dim_add(dim a, dim b)
{
    return combine_like_terms(a, b, false);
}

dim dim_subtract(dim a, dim b)
{
    return combine_like_terms(a, b, true);
}

dim dim_multiply(dim a, dim b)
{
    dim number;
    if (dim_is_known(a) && dim_is_known(b))
        return __builtin_mul_overflow(a, b, &number) ? DIM_UNKNOWN : number;
    if (a == 0 || b == 0)
        return 0;
    if (a == DIM_UNKNOWN || b == DIM_UNKNOWN)
        return DIM_UNKNOWN;
    dim_product product = dim_factors(a), other = dim_factors(b);
    if (__builtin_mul_overflow(product.coefficient, other.coefficient, &product.coefficient))
        return DIM_UNKNOWN;
    for (size_t i = 0; i < other.count; i++)
        product.symbols[product.count++] = other.symbols[i];
    return pack(product);
}

static bool cancel_symbol(dim_product *product, size_t symbol)
{
    for (size_t i = 0; i < product->count; i++) {
        if (product->symbols[i] == symbol) {
            product->symbols[i] = product->symbols[--product->count];
            return true;
        }
    }
    return false;
}

dim dim_divide(dim a, dim b)
{
    if (a == DIM_UNKNOWN || b == DIM_UNKNOWN || a == INT64_MIN)
        return DIM_UNKNOWN;
    dim_product product = dim_factors(a), divisor = dim_factors(b);
    if (divisor.coefficient == 0)
        return DIM_UNKNOWN;
    for (size_t i = 0; i < divisor.count; i++)
        if (!cancel_symbol(&product, divisor.symbols[i]))
            return DIM_UNKNOWN;
    if (product.count > 0 && product.coefficient % divisor.coefficient != 0)
        return DIM_UNKNOWN;
    product.coefficient /= divisor.coefficient;
    return pack(product);
}

dim dim_merge(dim a, dim b)
{
    return a == DIM_UNKNOWN || (!dim_is_known(a) && dim_is_known(b)) ? b : a;
}
