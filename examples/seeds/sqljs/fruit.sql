create table fruit(name text, price real);
insert into fruit values ('pear', 1.5), ('fig', 3);
select name, sum(price) from fruit where name like 'p%' group by name;
