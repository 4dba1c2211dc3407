/*
 * Reads the tables in which HotSpot describes its own structures, for its serviceability agent.
 * Some builds fill them in only when the library is loaded, so they are read from the process.
 */
#pragma once

#include "lib/runtime/remote.h"

/* X(ID, name). Each is a word that libjvm exports. */
#define HOTSPOT_EXPORTS(X) \
    X(FIELDS, "gHotSpotVMStructs") \
    X(FIELD_STRIDE, "gHotSpotVMStructEntryArrayStride") \
    X(FIELD_TYPE, "gHotSpotVMStructEntryTypeNameOffset") \
    X(FIELD_NAME, "gHotSpotVMStructEntryFieldNameOffset") \
    X(FIELD_IS_STATIC, "gHotSpotVMStructEntryIsStaticOffset") \
    X(FIELD_OFFSET, "gHotSpotVMStructEntryOffsetOffset") \
    X(FIELD_ADDRESS, "gHotSpotVMStructEntryAddressOffset") \
    X(TYPES, "gHotSpotVMTypes") \
    X(TYPE_STRIDE, "gHotSpotVMTypeEntryArrayStride") \
    X(TYPE_NAME, "gHotSpotVMTypeEntryTypeNameOffset") \
    X(TYPE_SIZE, "gHotSpotVMTypeEntrySizeOffset")

#define HOTSPOT_EXPORT_ENUMERATOR(id, name) EXPORT_##id,

enum hotspot_export {
    HOTSPOT_EXPORTS(HOTSPOT_EXPORT_ENUMERATOR) EXPORT_COUNT,
};

/*
 * X(ID, names). A name is "Type::field" for an offset or a static address, or "Type" for a size.
 * Where versions differ, there are several. Every version has those in the first list.
 */
#define HOTSPOT_REQUIRED_ENTRIES(X) \
    X(CALL_STUB_RETURN, "StubRoutines::_call_stub_return_address") \
    X(INTERPRETER, "AbstractInterpreter::_code") \
    X(QUEUE_BUFFER, "StubQueue::_stub_buffer") \
    X(QUEUE_LIMIT, "StubQueue::_buffer_limit") \
    X(HEAP_MEMORY, "CodeHeap::_memory") \
    X(HEAP_SEGMENT_MAP, "CodeHeap::_segmap") \
    X(HEAP_SEGMENT_SHIFT, "CodeHeap::_log2_segment_size") \
    X(SPACE_BEGIN, "VirtualSpace::_low_boundary") \
    X(SPACE_END, "VirtualSpace::_high_boundary") \
    X(BLOCK_SIZE, "HeapBlock") \
    X(BLOCK_IS_USED, "HeapBlock::Header::_used") \
    X(BLOB_NAME, "CodeBlob::_name") \
    X(BLOB_SIZE, "CodeBlob::_size") \
    X(BLOB_HEADER_SIZE, "CodeBlob::_header_size") \
    X(BLOB_CODE, "CodeBlob::_code_offset", "CodeBlob::_code_begin") \
    X(BLOB_DATA, "CodeBlob::_data_offset") \
    X(BLOB_FRAME_COMPLETE, "CodeBlob::_frame_complete_offset") \
    X(BLOB_FRAME_SIZE, "CodeBlob::_frame_size") \
    X(NMETHOD_SIZE, "nmethod") \
    X(NMETHOD_METHOD, "nmethod::_method", "CompiledMethod::_method") \
    X(NMETHOD_COMPILE_ID, "nmethod::_compile_id") \
    X(NMETHOD_EXCEPTION_HANDLER, "nmethod::_exception_offset") \
    X(NMETHOD_STUBS, "nmethod::_stub_offset") \
    X(NMETHOD_ORIGINAL_PC, "nmethod::_orig_pc_offset") \
    X(NMETHOD_RECORDS, "nmethod::_scopes_pcs_offset") \
    X(NMETHOD_SCOPES, "nmethod::_scopes_data_offset", "CompiledMethod::_scopes_data_begin") \
    X(RECORD_SIZE, "PcDesc") \
    X(RECORD_POSITION, "PcDesc::_pc_offset") \
    X(RECORD_SCOPE, "PcDesc::_scope_decode_offset") \
    X(METHOD_CONSTANT_PART, "Method::_constMethod") \
    X(CONSTANT_PART_SIZE, "ConstMethod") \
    X(CONSTANT_PART_WORDS, "ConstMethod::_constMethod_size") \
    X(CONSTANT_PART_POOL, "ConstMethod::_constants") \
    X(CONSTANT_PART_FLAGS, "ConstMethod::_flags", "ConstMethod::_flags._flags") \
    X(CONSTANT_PART_CODE_SIZE, "ConstMethod::_code_size") \
    X(CONSTANT_PART_NAME, "ConstMethod::_name_index") \
    X(POOL_SIZE, "ConstantPool") \
    X(POOL_CLASS, "ConstantPool::_pool_holder") \
    X(CLASS_NAME, "Klass::_name") \
    X(SYMBOL_LENGTH, "Symbol::_length") \
    X(SYMBOL_TEXT, "Symbol::_body") \
    X(SYMBOL_HASH, "Symbol::_identity_hash", "Symbol::_hash_and_refcount")

#define HOTSPOT_OPTIONAL_ENTRIES(X) \
    X(ONLY_HEAP, "CodeCache::_heap") \
    X(HEAPS, "CodeCache::_heaps") \
    X(ARRAY_LENGTH, "GenericGrowableArray::_len", "GrowableArrayBase::_len") \
    X(ARRAY_ITEMS, "GrowableArray<int>::_data") \
    X(BLOB_CODE_ADDRESS, "CodeBlob::_code_begin") \
    X(BLOB_RELOCATION_SIZE, "CodeBlob::_relocation_size") \
    X(BLOB_MUTABLE_DATA, "CodeBlob::_mutable_data") \
    X(NMETHOD_IMMUTABLE_DATA, "nmethod::_immutable_data") \
    X(NMETHOD_METADATA, "nmethod::_metadata_offset") \
    X(NMETHOD_DEPENDENCIES, "nmethod::_dependencies_offset") \
    X(NMETHOD_SCOPES_ADDRESS, "CompiledMethod::_scopes_data_begin") \
    X(METHOD_ACCESS, "Method::_access_flags") \
    X(METHOD_INTRINSIC, "Method::_intrinsic_id") \
    X(POOL_FILE, "ConstantPool::_source_file_name_index") \
    X(CLASS_FILE, "InstanceKlass::_source_file_name_index") \
    X(SYMBOL_HASH_AND_COUNT, "Symbol::_hash_and_refcount") \
    X(COUNTERS, "PerfMemory::_prologue") \
    X(COUNTERS_FIRST, "PerfDataPrologue::entry_offset") \
    X(COUNTERS_COUNT, "PerfDataPrologue::num_entries") \
    X(COUNTER_SIZE, "PerfDataEntry::entry_length") \
    X(COUNTER_NAME, "PerfDataEntry::name_offset") \
    X(COUNTER_VALUE, "PerfDataEntry::data_offset") \
    X(JAVA_HEAP, "Universe::_collectedHeap") \
    X(COLLECTION_COUNT, "CollectedHeap::_total_collections") \
    X(IS_IN_PAUSE, "CollectedHeap::_is_stw_gc_active", "CollectedHeap::_is_gc_active") \
    X(NEWEST_LOADER, "ClassLoaderDataGraph::_head") \
    X(LOADER_CLASSES, "ClassLoaderData::_klasses") \
    X(CORE_CLASSES, "vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]") \
    X(CLASS_LAYOUT, "Klass::_layout_helper") \
    X(CLASS_POOL, "InstanceKlass::_constants") \
    X(CLASS_FIELDS, "InstanceKlass::_fieldinfo_stream") \
    X(BYTE_ARRAY_ITEMS, "Array<u1>::_data") \
    X(NARROW_BASE, "CompressedOops::_base", "CompressedOops::_narrow_oop._base") \
    X(NARROW_SHIFT, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift") \
    X(THREAD_OBJECT, "JavaThread::_threadObj") \
    X(THREAD_ANCHOR, "JavaThread::_anchor") \
    X(ANCHOR_SP, "JavaFrameAnchor::_last_Java_sp") \
    X(Z_GLOBALS, "ZGlobalsForVMStructs::_instance_p") \
    X(Z_GOOD_MASK, "ZGlobalsForVMStructs::_ZPointerLoadGoodMask") \
    X(Z_OFFSET_MASK, "ZGlobalsForVMStructs::_ZAddressOffsetMask") \
    X(Z_HEAP, "ZCollectedHeap::_heap") \
    X(Z_HEAP_SIZE, "ZHeap") \
    X(Z_PAGE_ALLOCATOR, "ZHeap::_page_allocator") \
    X(Z_PAGE_TABLE, "ZHeap::_page_table") \
    X(Z_TABLE_PAGE, "ZForwarding::_virtual") \
    X(Z_TABLE_SHIFT, "ZForwarding::_object_alignment_shift") \
    X(Z_TABLE_LENGTH, "ZForwarding::_entries") \
    X(Z_TABLE_SIZE, "ZForwarding") \
    X(X_GLOBALS, "XGlobalsForVMStructs::_instance_p") \
    X(X_STALE_MASK, "XGlobalsForVMStructs::_XAddressWeakBadMask") \
    X(X_OFFSET_MASK, "XGlobalsForVMStructs::_XAddressOffsetMask") \
    X(X_HEAP, "XCollectedHeap::_heap") \
    X(X_FORWARDING, "XHeap::_forwarding_table") \
    X(X_MAP, "XGranuleMapForForwarding::_map") \
    X(X_TABLE_PAGE, "XForwarding::_virtual") \
    X(X_TABLE_SHIFT, "XForwarding::_object_alignment_shift") \
    X(X_TABLE_LENGTH, "XForwarding::_entries") \
    X(X_TABLE_SIZE, "XForwarding") \
    X(FLAGS, "JVMFlag::flags", "Flag::flags") \
    X(FLAG_COUNT, "JVMFlag::numFlags", "Flag::numFlags") \
    X(FLAG_SIZE, "JVMFlag", "Flag") \
    X(FLAG_NAME, "JVMFlag::_name", "Flag::_name") \
    X(FLAG_VALUE, "JVMFlag::_addr", "Flag::_addr")

#define HOTSPOT_ENTRY_ENUMERATOR(id, ...) JVM_##id,

enum hotspot_entry {
    HOTSPOT_REQUIRED_ENTRIES(HOTSPOT_ENTRY_ENUMERATOR) JVM_FIRST_OPTIONAL,
    JVM_LAST_REQUIRED = JVM_FIRST_OPTIONAL - 1,
    HOTSPOT_OPTIONAL_ENTRIES(HOTSPOT_ENTRY_ENUMERATOR) JVM_ENTRY_COUNT,
};

struct hotspot_tables {
    /* 0 where there is none. */
    uint64_t values[JVM_ENTRY_COUNT];
    bool has[JVM_ENTRY_COUNT];
};

/* `exports` has the addresses of those words. Returns whether every required entry is there. */
bool hotspot_tables_read(struct remote *remote, const uint64_t *exports,
                         struct hotspot_tables *tables);
