//! Puts a report's view together: one HTML document, of the files in `shared/view` and the report's own `view.js`.

const STYLE: &str = include_str!("../view/style.css");
/// Each uses only those before it.
const MODULES: [&str; 7] = [
    include_str!("../view/client.js"),
    include_str!("../view/elements.js"),
    include_str!("../view/format.js"),
    include_str!("../view/bars.js"),
    include_str!("../view/saving.js"),
    include_str!("../view/table.js"),
    include_str!("../view/report.js"),
];

/// Declares the resource `$name`, which is the view in the crate's `view.js`, and its URI as `VIEW`. A view that needs more
/// than the shared files names a style sheet and scripts, as `include_str!` takes them.
#[macro_export]
macro_rules! view {
    ($name:ident $(, style: $style:literal, scripts: [$($script:literal),+])?) => {
        const VIEW: &str = concat!("ui://", env!("CARGO_PKG_NAME"), "/view.html");

        /// The report's chart and its table.
        #[::mortise_sdk::resource(uri = VIEW, ui = ::mortise_sdk::serde_json::json!({ "prefersBorder": true }))]
        fn $name() -> String {
            let scripts = [$($(include_str!($script),)+)? include_str!("../view.js")];
            $crate::view_page(concat!($(include_str!($style))?), &scripts)
        }
    };
}

/// The modules become one script, so their imports of each other are dropped, and each name must be used only once.
pub fn view_page(own_style: &str, own_modules: &[&str]) -> String {
    let lines = MODULES.iter().chain(own_modules).flat_map(|module| module.lines());
    let script = Vec::from_iter(lines.filter(|line| !line.starts_with("import "))).join("\n");
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width\">\n<title>Ad report</title>\n\
         <style>\n{own_style}\n{STYLE}</style>\n\
         <main><p class=\"muted\" role=\"status\">Waiting for the report…</p></main>\n\
         <script type=\"module\">\n{script}\n</script>\n</html>\n"
    )
}
