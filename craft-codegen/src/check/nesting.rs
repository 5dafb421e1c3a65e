//! rustc follows a type's fields only so far before it asks for a higher `recursion_limit`. The
//! design is valid and only the user's crate can raise that, so this is a warning.

use super::Checker;
use crate::model::{Field, Hold};

const DEFAULT_RECURSION_LIMIT: usize = 128;
/// The steps that rustc takes to get through a `Vec`, a `BTreeMap` or a `Box`.
const CONTAINER_STEPS: usize = 3;

impl Checker<'_> {
    pub(super) fn deep_nesting(&mut self) {
        let model = &self.model;
        let graph = model.references(Hold::OnHeap);
        let held = |field: &Field| model.held_by(&field.ty, Hold::Always, Hold::OnHeap);
        let own = |field: &Field| {
            1 + usize::from(field.hold() == Hold::Optionally) + CONTAINER_STEPS * field.ty.depth()
        };
        // Zero until a type's component is done, which tells the fields that stay inside it.
        let mut steps = vec![0; model.types.len()];
        for component in graph.components() {
            let (mut around, mut beyond) = (0, 1);
            for &id in &component {
                let mut longest_inside = 0;
                for field in model.fields(id) {
                    let targets: Vec<_> = held(field).into_iter().map(|id| steps[id]).collect();
                    if targets.contains(&0) {
                        longest_inside = longest_inside.max(own(field) + CONTAINER_STEPS);
                    }
                    beyond = beyond.max(own(field) + targets.into_iter().max().unwrap_or(0));
                }
                around += longest_inside;
            }
            component.into_iter().for_each(|id| steps[id] = around + beyond);
        }
        let deepest = steps.into_iter().enumerate().max_by_key(|&(_, steps)| steps);
        if let Some((id, steps)) = deepest.filter(|&(_, steps)| steps > DEFAULT_RECURSION_LIMIT) {
            let (definition, limit) = (&model.types[id], (2 * steps).next_power_of_two());
            let message = format!("`{}` nests more types than rustc may follow", definition.name);
            let help =
                format!("if it overflows, give the crate `#![recursion_limit = \"{limit}\"]`");
            self.findings.warning(definition.span, message).help(help);
        }
    }
}
