//! The options of a broker's URL, taken one by one so that unknown ones are left over.

use std::time::Duration;

use crate::Error;

pub(super) struct UrlOptions(pub Vec<(String, String)>);

impl UrlOptions {
    pub fn take(&mut self, name: &str) -> Option<String> {
        Some(self.0.remove(self.0.iter().position(|(known, _)| known == name)?).1)
    }

    pub fn parsed<T>(
        &mut self,
        name: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let wrong = || Error::Url(format!("`{name}` must be {expected}"));
        self.take(name).map(|text| parse(&text).ok_or_else(wrong)).transpose()
    }

    pub fn time(&mut self, name: &str) -> Result<Option<Duration>, Error> {
        self.parsed(name, "a time such as 5s, an hour at most", |text| {
            let time = humantime::parse_duration(text).ok();
            time.filter(|time| (1..=3_600_000).contains(&time.as_millis()))
        })
    }
}
