//! The business card that each rank publishes at start-up: its node, and an address for each BTL.
//!
//! Invariant: a card holds no space and no `|`, so it fits in a PMI value. Open MPI: the modex.

/// Fields of `name=value`, separated by `;`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Card(pub(super) String);

impl Card {
    /// A card that says which node its rank is on. What a host name should not contain becomes `_`.
    pub fn on_node(node: &str) -> Self {
        Self(format!("node={}", node.replace(Self::is_reserved, "_")))
    }

    /// Adds a field. The value may hold anything but white space, `;` and `|`.
    pub fn add(&mut self, name: &str, value: &str) {
        assert!(
            !value.contains(Self::is_reserved),
            "{name}'s address {value:?} cannot be published"
        );
        self.0 += &format!(";{name}={value}");
    }

    /// The value of a field. A BTL's field has the BTL's name.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.split(';').find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
    }

    /// The name of the host or virtual node.
    pub fn node(&self) -> &str {
        self.get("node").unwrap_or("?")
    }

    fn is_reserved(character: char) -> bool {
        character.is_whitespace() || matches!(character, ';' | '|')
    }
}
