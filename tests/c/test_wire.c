#include "checks.h"

#include <zip.h>

#include "wire/c_array.h"
#include "wire/flatbuffers.h"
#include "wire/npy.h"
#include "wire/pickle.h"
#include "wire/protobuf.h"
#include "wire/zip_map.h"

TEST(protobuf_numbers_may_be_packed_or_not)
{
    /* Field 1: 150; field 2: "x"; field 1 packed: 3, 270; field 1: -1. */
    bytes message = BYTES("\x08\x96\x01\x12\x01x\x0A\x03\x03\x8E\x02"
                          "\x08\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01");
    pb_index fields;
    assert_ok(pb_index_message(message, &fields, &err));
    assert_true(bytes_equal(fields.at[2].payload, "x"));
    pb_numbers numbers = pb_numbers_of(&fields, 1, PB_VARINT);
    const int64_t expected[] = {150, 3, 270, -1};
    for (size_t i = 0; i <= 4; i++) {
        uint64_t bits;
        bool found;
        assert_ok(pb_numbers_next(&numbers, &bits, &found, &err));
        assert_true(i < 4 ? found && (int64_t)bits == expected[i] : !found);
    }
}

TEST(protobuf_errors_give_the_offset)
{
    pb_index fields;
    assert_refused(pb_index_message(BYTES("\x08\x01\x12\x05xy"), &fields, &err),
                   "5 bytes needed at offset 4, 2 left");
    assert_refused(pb_index_message(BYTES("\x08\x80"), &fields, &err), "offset 1 is cut short");
    assert_refused(pb_index_message(BYTES("\x08\x01\x0F"), &fields, &err), "starts at offset 2");
}

TEST(protobuf_is_written_as_specified)
{
    text out = {0};
    pb_write_varint(&out, 1, 150);
    pb_write_length(&out, 16, 300);
    assert_string_equal(text_string(&out), "\x08\x96\x01\x82\x01\xAC\x02");
    text_free(&out);
}

/* A table with slot 0 = int16 -2, slot 1 absent, and slot 2 = the int16 vector [7, -8]. */
static const char FLATBUFFER[] = "\x10\0\0\0"
                                 "\x0A\0\x0C\0\x04\0\0\0\x08\0\0\0"
                                 "\x0C\0\0\0\xFE\xFF\0\0\x04\0\0\0"
                                 "\x02\0\0\0\x07\0\xF8\xFF";

TEST(flatbuffer_fields_fall_back_to_their_defaults)
{
    nnprobe_error err;
    fb_reader r = fb_open(BYTES(FLATBUFFER), &err);
    fb_table root = fb_root(&r);
    assert_int_equal(fb_integer(&r, root, 0, SCHEMA_INT16, 5), -2);
    assert_int_equal(fb_integer(&r, root, 1, SCHEMA_INT16, 5), 5);
    assert_int_equal(fb_integer(&r, root, 99, SCHEMA_INT16, 6), 6);
    fb_vector list = fb_list(&r, root, 2, SCHEMA_INT16);
    assert_true(list.count == 2 && fb_integer_at(list, 1) == -8);
    assert_int_equal(r.status, NNPROBE_OK);
    /* Reading one vector over and over is what a file of shared tables would cause. */
    while (fb_list(&r, root, 2, SCHEMA_INT16).count > 0)
        continue;
    assert_int_equal(r.status, NNPROBE_ERROR_LIMIT);
}

TEST(a_flatbuffer_cut_anywhere_fails)
{
    for (bytes cut = BYTES(FLATBUFFER); cut.size-- > 0;) {
        nnprobe_error err;
        fb_reader r = fb_open(cut, &err);
        assert_int_equal(fb_list(&r, fb_root(&r), 2, SCHEMA_INT16).count, 0);
        assert_int_equal(r.status, NNPROBE_ERROR_INVALID);
    }
}

TEST(npy_headers_are_parsed)
{
    npy_header header;
    assert_ok(npy_parse_header(BYTES("\x93NUMPY\x01\0\x38\0"
                                     "{'descr': '>i2', 'fortran_order': True, 'shape': (3, 4)}"),
                               &header, &err));
    assert_true(header.kind == 'i' && header.size == 2 && header.big_endian);
    assert_true(header.fortran_order && header.rank == 2 && header.dims[1] == 4);
    assert_refused(npy_parse_header(BYTES("\x93NUMPY\x01\0\x0F\0{'descr': '|O'}"), &header, &err),
                   "not a number type");
}

TEST(npy_data_is_aligned)
{
    text out = {0};
    npy_header back;
    npy_write_header(&out, &(npy_header){'f', 4, .rank = 1, .dims = {7}});
    assert_int_equal(out.length % 64, 0);
    assert_ok(npy_parse_header((bytes){(const uint8_t *)out.data, out.length}, &back, &err));
    assert_true(back.kind == 'f' && back.rank == 1 && back.dims[0] == 7);
    text_free(&out);
}

static const char CONTENT[] = "the same words, the same words, the same words, the same words";

static bytes make_zip(uint8_t *buffer, size_t capacity)
{
    zip_source_t *file = zip_source_buffer_create(NULL, 0, 0, NULL);
    zip_t *archive = zip_open_from_source(file, ZIP_TRUNCATE, NULL);
    zip_source_keep(file);
    zip_file_add(archive, "packed", zip_source_buffer(archive, CONTENT, strlen(CONTENT), 0), 0);
    zip_file_add(archive, "stored", zip_source_buffer(archive, CONTENT, strlen(CONTENT), 0), 0);
    zip_set_file_compression(archive, 0, ZIP_CM_DEFLATE, 0);
    zip_set_file_compression(archive, 1, ZIP_CM_STORE, 0);
    assert_true(zip_close(archive) == 0 && zip_source_open(file) == 0);
    bytes made = {buffer, (size_t)zip_source_read(file, buffer, capacity)};
    zip_source_free(file);
    return made;
}

TEST(stored_zip_members_are_not_copied)
{
    uint8_t buffer[1024];
    bytes file = make_zip(buffer, sizeof buffer), member;
    arena a = {0};
    zip_map map;
    uint64_t allowance = strlen(CONTENT);
    assert_ok(zip_map_open(&map, file, &a, &allowance, &err));
    assert_int_equal(zip_map_find(&map, "stored"), 1);
    assert_ok(zip_map_read(&map, 1, &member, &err));
    assert_true(bytes_equal(member, CONTENT) && member.data == buffer + member.origin);
    assert_ok(zip_map_read(&map, 0, &member, &err));
    assert_true(bytes_equal(member, CONTENT));
    assert_refused(zip_map_read(&map, 0, &member, &err), "too many bytes");
    zip_map_close(&map);
    file.size -= 10;
    assert_refused(zip_map_open(&map, file, &a, &allowance, &err), "cut short");
    arena_free(&a);
}

TEST(pickles_record_calls_and_share_objects)
{
    /* (made.up(-2, 2**40), 1.5, the first item again) */
    bytes source = BYTES("\x80\x02"
                         "cmade\nup\nJ\xFE\xFF\xFF\xFF\x8A\x06\0\0\0\0\0\x01\x86Rq\x07"
                         "G\x3F\xF8\0\0\0\0\0\0h\x07\x87.");
    arena a = {0};
    const pickle_object *tuple;
    assert_ok(pickle_parse(source, &a, &tuple, &err));
    const pickle_object *call = pickle_at(tuple, 0);
    assert_true(pickle_calls(call, "up") && pickle_at(tuple, 2) == call);
    assert_int_equal(pickle_at(call->arguments, 0)->integer, -2);
    assert_int_equal(pickle_at(call->arguments, 1)->integer, INT64_C(1) << 40);
    assert_true(pickle_at(tuple, 1)->real == 1.5);
    while (source.size-- > 0)
        assert_refused(pickle_parse(source, &a, &tuple, &err), "of the pickle");
    assert_refused(pickle_parse(BYTES("Nr\xFF\xFF\xFF\xFF."), &a, &tuple, &err), "memo");
    assert_refused(pickle_parse(BYTES("NR."), &a, &tuple, &err), "stack");
    arena_free(&a);
}

TEST(the_longest_c_array_is_taken)
{
    bytes source = BYTES("/* {1, 2, 3, 4, 5, 6, 7} */ namespace n { int few[] = {1, 2};\n"
                         "char model[] = {0x61, 98, // 5,\n 0143, -1, 0x0u,}; }");
    arena a = {0};
    bytes out;
    assert_ok(c_array_unpack(source, &a, &out, &err));
    assert_int_equal(out.size, 5);
    assert_memory_equal(out.data, "abc\xFF", 5);
    assert_refused(c_array_unpack(BYTES("char m[] = {1, 2, 3"), &a, &out, &err), "cut short");
    arena_free(&a);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(protobuf_numbers_may_be_packed_or_not),
        cmocka_unit_test(protobuf_errors_give_the_offset),
        cmocka_unit_test(protobuf_is_written_as_specified),
        cmocka_unit_test(flatbuffer_fields_fall_back_to_their_defaults),
        cmocka_unit_test(a_flatbuffer_cut_anywhere_fails),
        cmocka_unit_test(npy_headers_are_parsed),
        cmocka_unit_test(npy_data_is_aligned),
        cmocka_unit_test(stored_zip_members_are_not_copied),
        cmocka_unit_test(pickles_record_calls_and_share_objects),
        cmocka_unit_test(the_longest_c_array_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
