//! The names of the variables, as `env.example` lists them.

/// Each setting's variable, followed by its second names.
#[derive(Clone, Debug)]
pub struct Keys(Vec<Vec<&'static str>>);

impl Keys {
    /// Lines of the form `KEY=` with nothing between them are names of one setting.
    pub fn listed_in(example: &'static str) -> Self {
        let keys: Vec<_> =
            example.lines().map(|line| line.strip_suffix('=').filter(|_| !line.starts_with('#'))).collect();
        let runs = keys.split(Option::is_none).filter(|run| !run.is_empty());
        Self(runs.map(|run| run.iter().flatten().copied().collect()).collect())
    }

    pub fn all(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().flatten().copied()
    }

    /// The first name of each setting.
    pub fn first_names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|names| names[0])
    }

    /// `key` and its second names. None if it is no setting's first name.
    pub fn names_of(&self, key: &str) -> &[&'static str] {
        self.0.iter().find(|names| names[0] == key).map_or(&[], Vec::as_slice)
    }
}
