/* Lists the members of the archive. JSON is shown field by field, and short members, such as the
 * version, as they are. Weights and pickles have only their size. */
#include "formats/pt2/walk.h"

#include "base/path.h"
#include "formats/pt2/archive.h"
#include "graph/builder.h"

static nnprobe_status walk_member(zip_map *zip, size_t index, const zip_member *member,
                                  field_visitor *v, nnprobe_error *err)
{
    enum { SHORT_MEMBER = 64 };
    bool is_json = path_has_extension(member->name, ".json") && member->size > 0;
    v->open(v, NULL, GROUP_RECORD, 0);
    visit_string(v, "name", bytes_of(member->name));
    visit_number(v, "size", SCHEMA_UINT64, member->size);
    visit_number(v, "compressed", SCHEMA_BOOL, !member->is_stored);
    if (is_json || member->size <= SHORT_MEMBER) {
        bytes content;
        TRY(zip_map_read(zip, index, &content, err));
        if (is_json)
            TRY(walk_json(content, "content", v, err));
        else
            v->value(v, "content", &(field_value){SCHEMA_BYTES, .content = content});
    }
    v->close(v);
    return NNPROBE_OK;
}

static nnprobe_status walk_members(zip_map *zip, field_visitor *v, nnprobe_error *err)
{
    size_t count = zip_archive_count(zip->archive);
    v->open(v, "members", GROUP_LIST, count);
    for (size_t i = 0; i < count; i++) {
        zip_member member;
        TRY(zip_archive_member(zip->archive, i, &member, err));
        TRY_AT(walk_member(zip, i, &member, v, err), err, "%s", member.name);
    }
    v->close(v);
    return NNPROBE_OK;
}

nnprobe_status pt2_walk(model *m, field_visitor *v, nnprobe_error *err)
{
    pt2_archive archive;
    nnprobe_status status = pt2_archive_open(&archive, m->contents, &m->arena, err);
    if (status == NNPROBE_OK)
        status = walk_members(&archive.zip, v, err);
    pt2_archive_close(&archive);
    return status;
}
