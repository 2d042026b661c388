use mortise_sdk::{Block, Content, Error, ResourceContents, Result, tool};

use crate::{PNG, WAV};

/// Returns text.
#[tool(title = "Simple text", read_only)]
pub fn test_simple_text() -> &'static str {
    "This is a simple text response for testing."
}

/// Returns an image.
#[tool]
pub fn test_image_content() -> Content {
    Content::new([Block::image(PNG, "image/png")])
}

/// Returns audio.
#[tool]
pub fn test_audio_content() -> Content {
    Content::new([Block::audio(WAV, "audio/wav")])
}

/// Returns a resource, embedded.
#[tool]
pub fn test_embedded_resource() -> Content {
    Content::new([embedded()])
}

/// Returns three kinds of block.
#[tool]
pub fn test_multiple_content_types() -> Content {
    Content::new([Block::text("Multiple content types test:"), Block::image(PNG, "image/png"), embedded()])
}

/// Returns a link to a resource.
#[tool]
pub fn link() -> Content {
    Content::new([Block::link("test://static-text", "static_text")])
}

/// Always fails.
#[tool]
pub fn test_error_handling() -> Result<String> {
    Err(Error::new("intended", "This tool always fails."))
}

fn embedded() -> Block {
    Block::resource(ResourceContents::text("test://embedded-resource", "text/plain", "Embedded text."))
}
