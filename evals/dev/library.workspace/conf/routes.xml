<routes>
  <route path="/search" handler="CatalogueHandler"/>
  <route path="/loans" handler="LendingHandler"/>
  <route path="/holds" handler="QueueHandler"/>
  <route path="/account" handler="MemberHandler"/>
  <route path="/new-arrivals" handler="ShowcaseHandler"/>
  <route path="/fees" handler="BillingHandler"/>
  <route path="/events" handler="CalendarHandler"/>
</routes>
