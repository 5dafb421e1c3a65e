use super::{Graph, State};
use crate::text::printable;

impl Graph {
    /// A Mermaid flowchart: a box per service around its groups, and an arrow from each event to
    /// the groups that listen to it.
    pub fn to_mermaid(&self) -> String {
        let mut lines = vec!["flowchart LR".to_owned()];
        for (index, source) in self.sources.iter().enumerate() {
            let (remark, class) = match source.state {
                State::Heard => ("", ""),
                State::Unheard => (" (no listener)", ":::doubtful"),
                State::Deprecated => (" (deprecated)", ":::doubtful"),
                State::Unknown => (" (not in the design)", ":::doubtful"),
            };
            lines.push(format!("    e{index}([\"{}{remark}\"]){class}", text(&source.label)));
        }
        let mut arrows = Vec::new();
        for (service, (name, groups)) in self.services.iter().enumerate() {
            lines.push(format!("    subgraph s{service}[\"{}\"]", text(name)));
            for (group, (name, sources)) in groups.iter().enumerate() {
                lines.push(format!("        s{service}g{group}[\"{}\"]", text(name)));
                arrows.extend(
                    sources.iter().map(|source| format!("    e{source} --> s{service}g{group}")),
                );
            }
            lines.push("    end".to_owned());
        }
        lines.extend(arrows);
        lines.push("    classDef doubtful stroke-dasharray: 4 4\n".to_owned());
        lines.join("\n")
    }
}

/// A name as Mermaid shows it verbatim: whatever could be syntax, HTML or Markdown goes by its code.
fn text(name: &str) -> String {
    if name.is_empty() {
        return " ".to_owned();
    }
    let mut text = String::new();
    for c in printable(name).chars() {
        match c.is_alphanumeric() || " .-".contains(c) {
            true => text.push(c),
            false => text.push_str(&format!("#{};", u32::from(c))),
        }
    }
    text
}
