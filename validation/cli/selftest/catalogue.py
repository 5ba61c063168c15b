"""Every planted fault with the kind it must be reported as, and the controls that must pass."""

from typing import Literal, NamedTuple

from padcheck.validation.case.outcome import Kind


class Plant(NamedTuple):
    """`kind` is None for a control. `device` overrides the one that was asked for."""

    name: str
    op: str
    kind: Kind | None
    device: Literal["cpu", "oclgrind"] | None = None


PLANTS = (
    # Folds and degenerate axes
    Plant("reflect_folds_once", "pad", "wrong_value"),
    Plant("wrap_folds_once", "pad", "wrong_value"),
    Plant("reflect_of_one_is_constant", "pad", "wrong_value"),
    Plant("fold_sees_cropped_part", "pad", "wrong_value"),
    Plant("empty_input_ends_the_list", "concatenate", "unwritten"),
    Plant("empty_tensor_raises", "copy", "error"),
    # Fast paths for some axes
    Plant("symmetric_wrong_on_sixth_axis", "pad", "wrong_value"),
    Plant("rows_only_path_at_rank_4", "pad", "wrong_value"),
    Plant("equal_sides_assumed_when_square", "pad", "wrong_value"),
    Plant("axis_1_of_rank_5_misplaced", "concatenate", "unwritten"),
    Plant("one_batch_only", "fill_border", "unwritten"),
    # Vector tails and alignment
    Plant("tail_of_15_dropped", "pad", "unwritten"),
    Plant("tail_of_63_dropped", "copy", "unwritten"),
    Plant("aligned_sum_taken_for_aligned_parts", "concatenate", "unwritten"),
    Plant("source_offset_rounded_down", "pad", "wrong_value"),
    Plant("misaligned_vector_load", "copy", "out_of_bounds", "oclgrind"),
    # Strides and stray writes
    Plant("source_pitch_ignored", "pad", "wrong_value"),
    Plant("reversed_axis_read_forwards", "copy", "wrong_value"),
    Plant("gaps_copied_too", "copy", "stray_write"),
    Plant("writes_past_the_end", "concatenate", "stray_write"),
    Plant("writes_before_the_start", "pad", "stray_write"),
    Plant("source_used_as_scratch", "copy", "input_modified"),
    # Reads out of bounds
    Plant("reads_a_byte_past_the_end", "pad", "out_of_bounds", "cpu"),
    Plant("reads_a_byte_before_the_start", "concatenate", "out_of_bounds", "cpu"),
    Plant("reads_past_the_halo", "fill_border", "out_of_bounds", "cpu"),
    Plant("reads_a_whole_last_word", "copy", "out_of_bounds", "oclgrind"),
    # Launch limits and narrow indices
    Plant("at_most_65535_rows", "pad", "unwritten"),
    Plant("index_has_16_bits", "copy", "wrong_value"),
    Plant("index_passes_through_float", "copy", "wrong_value"),
    Plant("amount_has_8_bits", "pad", "wrong_value"),
    Plant("source_pitch_has_16_bits", "pad", "wrong_value"),
    Plant("output_pitch_has_16_bits", "fill_border", "stray_write"),
    Plant("pitch_has_24_bits", "copy", "wrong_value"),
    Plant("last_work_group_dropped", "concatenate", "unwritten"),
    # Converted constants and data
    Plant("int32_constant_through_float", "pad", "wrong_value"),
    Plant("int64_constant_through_double", "pad", "wrong_value"),
    Plant("minus_zero_constant_is_zero", "pad", "wrong_value"),
    Plant("constant_set_by_its_low_byte", "fill_border", "wrong_value"),
    Plant("signalling_nan_made_quiet", "copy", "wrong_value"),
    Plant("subnormals_flushed", "concatenate", "wrong_value"),
    Plant("one_16_bit_pattern_is_a_marker", "copy", "wrong_value"),
    # Quantization
    Plant("default_constant_is_code_0", "pad", "wrong_value"),
    Plant("requantize_truncates", "concatenate", "wrong_value"),
    Plant("requantize_wraps_around", "concatenate", "wrong_value"),
    Plant("signed_codes_read_unsigned", "concatenate", "wrong_value"),
    Plant("only_scales_compared", "concatenate", "wrong_value"),
    Plant("close_scales_taken_for_equal", "concatenate", "wrong_value"),
    Plant("tiny_scales_taken_for_equal", "concatenate", "wrong_value"),
    Plant("requantize_skipped_on_axis_2", "concatenate", "wrong_value"),
    # Input count
    Plant("at_most_1024_inputs", "concatenate", "unwritten"),
    Plant("ninth_input_lands_on_eighth", "concatenate", "wrong_value"),
    # Halo
    Plant("corners_left_out", "fill_border", "unwritten"),
    Plant("left_side_taken_for_right", "fill_border", "stray_write"),
    Plant("ring_reaches_into_wider_halo", "fill_border", "stray_write"),
    Plant("one_wide_interior_mishandled", "fill_border", "wrong_value"),
    Plant("undefined_mode_writes", "fill_border", "stray_write"),
    Plant("corners_read_the_ring", "fill_border", "race", "oclgrind"),
    # Stale state
    Plant("constant_cached_by_shape", "pad", "wrong_value"),
    Plant("strides_cached_by_shape", "copy", "wrong_value"),
    Plant("zeros_not_written", "pad", "unwritten"),
    Plant("wrong_now_and_then", "copy", "flaky"),
    # Accepting and refusing
    Plant("accepts_a_ring_too_wide", "fill_border", "wrong_verdict"),
    Plant("refuses_a_negative_axis", "concatenate", "wrong_verdict"),
    # Building, crashing, hanging
    Plant("wrap_of_8_bytes_does_not_build", "pad", "build_error"),
    Plant("wild_write", "copy", "crash", "cpu"),
    Plant("never_ends_at_width_17", "pad", "timeout", "cpu"),
    # The other operators
    Plant("inverse_permutation_applied", "transpose", "wrong_value"),
    Plant("corner_tile_missed", "transpose", "unwritten"),
    Plant("outermost_start_ignored", "strided_slice", "wrong_value"),
    Plant("backward_steps_rounded_down", "strided_slice", "unwritten"),
    Plant("axes_between_flipped_too", "flip", "wrong_value"),
    Plant("negative_axes_skipped", "flip", "wrong_value"),
    Plant("shift_past_extent_clamped", "roll", "wrong_value"),
    Plant("negative_outer_shift_made_positive", "roll", "wrong_value"),
    Plant("elements_repeated_in_place", "tile", "wrong_value"),
    Plant("one_element_tiled_on_one_axis", "tile", "unwritten"),
    Plant("memory_order_taken_for_c_order", "reshape", "wrong_value"),
    Plant("output_taken_for_dense", "reshape", "stray_write"),
    Plant("parts_taken_for_equal", "split", "wrong_value"),
    Plant("at_most_8_outputs", "split", "unwritten"),
    Plant("inputs_told_apart_by_buffer", "stack", "wrong_value"),
    Plant("minus_one_is_the_old_last_axis", "stack", "wrong_value"),
    Plant("crd_only_in_nchw", "space_to_depth", "wrong_value"),
    Plant("odd_blocks_do_one_batch", "space_to_depth", "unwritten"),
    Plant("block_of_4_is_always_dcr", "depth_to_space", "wrong_value"),
    Plant("source_taken_for_dense", "depth_to_space", "wrong_value"),
    Plant("padding_above_taken_from_below", "im2col", "wrong_value"),
    Plant("padding_is_always_zero", "im2col", "wrong_value"),
    Plant("last_lane_of_3_lost", "pack_channels", "wrong_value"),
    Plant("spare_lanes_not_filled", "pack_channels", "unwritten"),
    Plant("lanes_of_16_read_as_two_of_8", "unpack_channels", "wrong_value"),
    Plant("partial_block_dropped", "unpack_channels", "unwritten"),
    Plant("index_strides_ignored", "gather", "wrong_value"),
    Plant("negative_indices_clamped", "gather", "wrong_value"),
    Plant("indices_have_8_bits", "gather", "wrong_value"),
    Plant("lone_row_clears_the_rest", "scatter", "stray_write"),
    Plant("at_most_1024_indices", "scatter", "unwritten"),
    # Odd, but right
    Plant("runs_backwards", "pad", None),
    Plant("writes_rubbish_first", "copy", None),
    Plant("ties_round_away_from_zero", "concatenate", None),
    Plant("launches_twice", "fill_border", None),
    Plant("reads_its_last_element_twice", "copy", None, "oclgrind"),
)
