//! A list in progress. It gives only what was asked for, and it ends.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use api_types::{Category, Error, Query, Result, text::url_part};
use bytes::BytesMut;

use super::{Cluster, Item, JSON, Page, Request, client::Failure, question::Question};

pub(super) const METADATA_LIST: &str = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,\
    application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// By how much to shrink a page whose reply is too large.
const SHRINK: u32 = 8;
/// Pages grow to at most this many times their usual size.
pub(super) const MAX_GROWTH: u32 = Query::GROWTH.pow(2);
/// The bytes up to which [`Pages::filling`] and [`Pages::bounded`] let a page grow.
const FULL: usize = 1 << 20;
const MAX_PAGES: usize = 100_000;
/// A server that filters a page after reading it can send a few with nothing in them.
const MAX_EMPTY_PAGES_IN_A_ROW: usize = 100;

/// A list in progress.
pub struct Pages<'a> {
    cluster: &'a Cluster,
    query: &'a Query,
    question: Question<'a>,
    page_size: u32,
    token: Option<String>,
    buffer: BytesMut,
    progress: Progress,
    may_resume: bool,
    has_resumed: bool,
    sizing: Sizing,
}

/// How the size of a page follows from the page before it.
#[derive(Clone, Copy)]
enum Sizing {
    Fixed,
    Filling,
    Bounded,
}

impl<'a> Pages<'a> {
    pub(super) fn new(cluster: &'a Cluster, query: &'a Query) -> Self {
        let (question, token, (buffer, progress)) =
            (Question::new(query), Some(String::new()), Default::default());
        let (page_size, may_resume, has_resumed) = (query.page_size, false, false);
        Self {
            cluster,
            query,
            question,
            page_size,
            token,
            buffer,
            progress,
            may_resume,
            has_resumed,
            sizing: Sizing::Fixed,
        }
    }

    /// Goes on where it was if the API server drops the list's snapshot. It still gives each object
    /// that is there all the while, once, but its pages are no longer of one moment.
    #[must_use]
    pub fn resuming(self) -> Self {
        Self { may_resume: true, ..self }
    }

    /// For a type whose objects can be huge, and whose pages are therefore short: asks for longer
    /// ones for as long as the objects turn out to be small.
    #[must_use]
    pub fn filling(self) -> Self {
        Self { sizing: Sizing::Filling, ..self }
    }

    /// For a list of any type: asks for pages as short as a quarter of the query's, until the
    /// objects turn out to be small. Metadata alone can take kilobytes, for its `managedFields`.
    #[must_use]
    pub fn bounded(self) -> Self {
        Self { sizing: Sizing::Bounded, page_size: shortest(self.page_size), ..self }
    }

    pub(super) fn has_resumed(&self) -> bool {
        self.has_resumed
    }

    /// A list by name that ends with no object has shown that the object is not there.
    pub async fn next(&mut self) -> Result<Option<Page>> {
        let query = self.query;
        let next = async {
            let Some(mut page) = self.next_unconfirmed().await? else { return Ok(None) };
            if let Some(name) =
                query.name.as_ref().filter(|_| self.token.is_none() && page.items.is_empty())
            {
                // Boxed, as few lists come here.
                let found = Box::pin(self.cluster.confirm_absence(query, name)).await?;
                page.items.extend(found.filter(|item| self.question.is_about(item)));
            }
            Ok(Some(page))
        };
        next.await.map_err(|error: Error| error.listing(query))
    }

    pub(super) async fn next_unconfirmed(&mut self) -> Result<Option<Page>> {
        let Some(token) = self.token.take() else { return Ok(None) };
        let mut page = self.fetch(token).await?;
        self.progress.record(&page)?;
        let (bytes, usual) = (|| page.items.iter().map(Item::size).sum(), self.query.page_size);
        self.page_size = match self.sizing {
            Sizing::Filling => next_size(self.page_size, bytes(), usual),
            // A list that has expired keeps its longer pages, and one with huge objects its shorter.
            Sizing::Bounded if !self.has_resumed && self.page_size >= shortest(usual) => {
                bounded_size(page.items.len(), bytes(), usual)
            }
            _ => self.page_size,
        };
        self.cluster.limits.check_count(self.progress.objects)?;
        page.items.retain(|item| self.question.is_about(item));
        let is_one = !self.query.resource.namespaced || !self.query.namespace.is_empty();
        let is_found = self.query.name.is_some() && is_one && !page.items.is_empty();
        self.token = Some(page.next.clone()).filter(|token| !token.is_empty() && !is_found);
        Ok(Some(page))
    }

    async fn fetch(&mut self, mut token: String) -> Result<Page> {
        // Once for each page, so that the list gets on.
        let mut may_resume = self.may_resume && !token.is_empty();
        let accept = if self.query.metadata_only { METADATA_LIST } else { JSON };
        loop {
            let url = self.query.url(&match &*token {
                "" => format!("limit={}", self.page_size),
                token => format!("limit={}&continue={}", self.page_size, url_part(token)),
            });
            match self.cluster.call_into(Request::get(&url, accept), &mut self.buffer).await {
                Err(Failure { error, token: next })
                    if may_resume && error.is(Category::Expired) && !next.is_empty() =>
                {
                    (token, may_resume, self.has_resumed) = (next, false, true);
                    let largest = self.query.page_size.saturating_mul(MAX_GROWTH);
                    self.page_size = self.page_size.saturating_mul(Query::GROWTH).min(largest);
                }
                Err(Failure { error, .. })
                    if error.is(Category::TooLarge)
                        && self.page_size > 1
                        && self.query.name.is_none() =>
                {
                    self.page_size = (self.page_size / SHRINK).max(1);
                }
                body => return Page::parse(&body?),
            }
        }
    }
}

/// The size of the page after one of this `size` and these `bytes`.
fn next_size(size: u32, bytes: usize, usual: u32) -> u32 {
    match bytes {
        _ if bytes > FULL => size.min(usual),
        _ if bytes > FULL / Query::GROWTH as usize => size,
        _ => size.saturating_mul(Query::GROWTH).min(usual.saturating_mul(MAX_GROWTH)),
    }
}

fn shortest(usual: u32) -> u32 {
    usual.div_ceil(Query::GROWTH)
}

/// The size of the page after one with this many `objects` in these `bytes`.
fn bounded_size(objects: usize, bytes: usize, usual: u32) -> u32 {
    let fit = (FULL * objects).checked_div(bytes).unwrap_or(usize::MAX);
    fit.clamp(shortest(usual) as usize, usual as usize) as u32
}

/// Tells a list that is going nowhere.
#[derive(Default)]
struct Progress {
    hasher: RandomState,
    /// A hash of each `continue` token.
    tokens: HashSet<u64>,
    objects: usize,
    empty_pages: usize,
}

impl Progress {
    fn record(&mut self, page: &Page) -> Result<()> {
        self.objects += page.items.len();
        self.empty_pages = if page.items.is_empty() { self.empty_pages + 1 } else { 0 };
        let why = if page.next.is_empty() {
            return Ok(());
        } else if !self.tokens.insert(self.hasher.hash_one(&page.next)) {
            "gave the same continue token twice".into()
        } else if self.empty_pages >= MAX_EMPTY_PAGES_IN_A_ROW {
            format!("sent {MAX_EMPTY_PAGES_IN_A_ROW} empty pages in a row")
        } else if self.tokens.len() >= MAX_PAGES {
            format!("sent {MAX_PAGES} pages")
        } else {
            return Ok(());
        };
        Err(Error::new(Category::TooLarge, format!("the list does not end: the API server {why}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After how many pages a list with these tokens, and this many objects in each, is given up.
    fn given_up_after(token: fn(usize) -> usize, objects: usize) -> usize {
        let mut progress = Progress::default();
        let page = |number| Page {
            items: vec![Item::Json("{}".into()); objects],
            resource_version: String::new(),
            next: token(number).to_string(),
        };
        (1..=MAX_PAGES + 1).find(|number| progress.record(&page(*number)).is_err()).unwrap()
    }

    #[test]
    fn pages_grow_only_while_their_objects_are_small() {
        let sizes = |bytes: [usize; 5]| {
            let next = |size: &mut u32, each| {
                *size = next_size(*size, *size as usize * each, 10);
                Some(*size)
            };
            Vec::from_iter(bytes.into_iter().scan(10, next))
        };
        assert_eq!(sizes([1000; 5]), [40, 160, 160, 160, 160]);
        assert_eq!(sizes([50_000; 5]), [10; 5]);
        assert_eq!(sizes([1000, 1000, 50_000, 50_000, 1000]), [40, 160, 10, 10, 40]);
    }

    #[test]
    fn a_bounded_page_has_as_many_objects_as_fit() {
        let size = |each: usize| bounded_size(250, 250 * each, 1000);
        assert_eq!([0, 300, 2048, 50_000].map(size), [1000, 1000, 512, 250]);
    }

    #[test]
    fn a_list_that_goes_nowhere_is_given_up() {
        assert_eq!(given_up_after(|_| 7, 1), 2);
        assert_eq!(given_up_after(|page| page % 3, 1), 4);
        assert_eq!(given_up_after(|page| page, 0), MAX_EMPTY_PAGES_IN_A_ROW);
        assert_eq!(given_up_after(|page| page, 1), MAX_PAGES);
    }
}
