#include "formats/pt2/operators.h"

#include <stdio.h>

#include "base/numbers.h"
#include "graph/builder.h"

static const char PREFIX[] = "aten.";

/* Each list has a space before and after every name. */
static const char VIEWS[] =
    " _unsafe_view alias as_strided broadcast_to chunk detach diagonal dropout expand expand_as"
    " feature_dropout lift_fresh mT movedim narrow numpy_T permute select slice split"
    " split_with_sizes squeeze t transpose unbind unflatten unfold unsafe_split unsqueeze view"
    " view_as ";
static const char VIEWS_OR_COPIES[] = " contiguous flatten reshape reshape_as to type_as ";

/* "mul_" in "aten.mul_.Tensor". Empty outside ATen. */
static bytes name_of(const char *op)
{
    if (strncmp(op, PREFIX, strlen(PREFIX)) != 0)
        return bytes_of("");
    const char *name = op + strlen(PREFIX);
    return (bytes){(const uint8_t *)name, strcspn(name, ".")};
}

static bool is_listed(const char *list, bytes name)
{
    pt2_operator_name word;
    snprintf(word.text, sizeof word.text, " %.*s ", (int)name.size, (const char *)name.data);
    return strstr(list, word.text) != NULL;
}

static bool cut_ending(bytes *name, const char *ending)
{
    size_t length = strlen(ending);
    if (name->size <= length || !bytes_has(*name, name->size - length, ending))
        return false;
    name->size -= length;
    return true;
}

/* Such as __iand__, which is Python's &=. */
static bool is_augmented_assignment(bytes name)
{
    return bytes_has(name, 0, "__i");
}

static bool cut_underscore(bytes *name)
{
    return !bytes_has(*name, 0, "__") && cut_ending(name, "_");
}

pt2_operator_name pt2_plain_operator(const char *op)
{
    static const pt2_operator_name IRREGULAR[][2] = {
        {{"aten.floor_divide_.Tensor"}, {"aten.floor_divide.default"}},
        {{"aten.pow_.Scalar"}, {"aten.pow.Tensor_Scalar"}},
        {{"aten.pow_.Tensor"}, {"aten.pow.Tensor_Tensor"}},
        {{"aten.transpose_.default"}, {"aten.transpose.int"}},
    };
    for (size_t i = 0; i < COUNT_OF(IRREGULAR); i++)
        if (strcmp(op, IRREGULAR[i][0].text) == 0)
            return IRREGULAR[i][1];
    pt2_operator_name plain = {""};
    bytes name = name_of(op);
    const char *start = (const char *)name.data, *overload = start + name.size;
    if (is_augmented_assignment(name)) {
        snprintf(plain.text, sizeof plain.text, "%s__%s", PREFIX, start + strlen("__i"));
    } else if (cut_underscore(&name) || (cut_ending(&name, "_copy") && is_listed(VIEWS, name))) {
        snprintf(plain.text, sizeof plain.text, "%s%.*s%s", PREFIX, (int)name.size, start,
                 overload);
    }
    return plain;
}

/* Those such as transpose_ change a tensor's shape, and no element. */
bool pt2_writes_in_place(const char *op)
{
    bytes name = name_of(op);
    return is_augmented_assignment(name) || (cut_underscore(&name) && !is_listed(VIEWS, name));
}

pt2_sharing pt2_sharing_of(const char *op)
{
    bytes name = name_of(op);
    if (is_augmented_assignment(name) || cut_underscore(&name) || is_listed(VIEWS, name))
        return SHARES_ALWAYS;
    return is_listed(VIEWS_OR_COPIES, name) ? SHARES_IF_IT_CAN : SHARES_NOTHING;
}
