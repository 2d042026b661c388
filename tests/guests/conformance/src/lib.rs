//! An ordinary plugin. The suite fixes its names, and much of its text.

mod asking;
mod content;
mod notices;
mod prompts;
mod resources;
mod schemas;

use mortise_sdk::plugin;

/// The host does not look inside media, so a file's signature stands for the file.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";
const WAV: &[u8] = b"RIFF\x04\0\0\0WAVE";

plugin! {
    tools: [
        content::test_simple_text,
        content::test_image_content,
        content::test_audio_content,
        content::test_embedded_resource,
        content::test_multiple_content_types,
        content::test_error_handling,
        content::link,
        notices::test_tool_with_logging,
        notices::test_logging_tool,
        notices::test_tool_with_progress,
        notices::test_trigger_tool_change,
        notices::test_trigger_prompt_change,
        notices::touch,
        schemas::json_schema_2020_12_tool,
        schemas::test_custom_headers,
        asking::test_sampling,
        asking::test_elicitation,
        asking::test_elicitation_sep1034_defaults,
        asking::test_elicitation_sep1330_enums,
        asking::test_missing_capability,
        asking::test_streaming_elicitation,
        asking::test_input_required_result_elicitation,
        asking::test_input_required_result_sampling,
        asking::test_input_required_result_list_roots,
        asking::test_input_required_result_request_state,
        asking::test_input_required_result_multiple_inputs,
        asking::test_input_required_result_multi_round,
        asking::test_input_required_result_tampered_state,
        asking::test_input_required_result_capabilities,
        asking::nag,
    ],
    prompts: [
        prompts::test_simple_prompt,
        prompts::test_prompt_with_arguments,
        prompts::test_prompt_with_embedded_resource,
        prompts::test_prompt_with_image,
        prompts::test_input_required_result_prompt,
    ],
    resources: [resources::static_text, resources::static_binary, resources::watched, resources::data],
    completions: prompts::complete,
}
