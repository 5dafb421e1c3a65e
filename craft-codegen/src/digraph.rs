//! Graphs over numbered nodes. Nothing here recurses, as a design can chain thousands of types.

/// For each node, the nodes that it points to.
pub(crate) struct Digraph(pub Vec<Vec<usize>>);

impl Digraph {
    pub fn reversed(&self) -> Self {
        let mut sources = vec![Vec::new(); self.0.len()];
        for (node, targets) in self.0.iter().enumerate() {
            for &target in targets {
                sources[target].push(node);
            }
        }
        Self(sources)
    }

    /// The unmarked nodes that `start` reaches, itself included. They get marked.
    pub fn explore(&self, start: usize, marked: &mut [bool]) -> Vec<usize> {
        let (mut finished, mut path) = (Vec::new(), Vec::new());
        if !std::mem::replace(&mut marked[start], true) {
            path.push((start, self.0[start].iter()));
        }
        while let Some((node, targets)) = path.last_mut() {
            match targets.find(|&&target| !marked[target]) {
                Some(&target) => {
                    marked[target] = true;
                    path.push((target, self.0[target].iter()));
                }
                None => {
                    finished.push(*node);
                    path.pop();
                }
            }
        }
        finished
    }

    /// For each node, whether it is or reaches one that `is_goal`.
    pub fn reaches(&self, is_goal: impl Fn(usize) -> bool) -> Vec<bool> {
        let (reversed, mut marked) = (self.reversed(), vec![false; self.0.len()]);
        for goal in (0..self.0.len()).filter(|&node| is_goal(node)) {
            reversed.explore(goal, &mut marked);
        }
        marked
    }

    /// The strongly connected components, each after all those that it points to (Kosaraju).
    pub fn components(&self) -> Vec<Vec<usize>> {
        let (reversed, mut marked) = (self.reversed(), vec![false; self.0.len()]);
        let order: Vec<_> =
            (0..self.0.len()).flat_map(|node| reversed.explore(node, &mut marked)).collect();
        marked.fill(false);
        let components = order.iter().rev().map(|&node| self.explore(node, &mut marked));
        components.filter(|component| !component.is_empty()).collect()
    }

    /// For each node, a number that it shares with exactly the nodes on a cycle with it.
    pub fn component_numbers(&self) -> Vec<usize> {
        let mut numbers = vec![0; self.0.len()];
        for (number, component) in self.components().iter().enumerate() {
            for &node in component {
                numbers[node] = number;
            }
        }
        numbers
    }
}
