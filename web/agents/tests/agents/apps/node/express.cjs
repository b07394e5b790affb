const cluster = require('node:cluster');
const express = require('express');
const { answer } = require('./logic.cjs');

const app = express().use(express.json());
app.post('/unfit', (request, response) => Promise.resolve(1n).then(response.json.bind(response)));
app.post('/:action', async (request, response) => {
  const [status, text] = await answer(request.params.action, request);
  response.status(status).send(text);
});
const listen = () => app.listen(process.env.PORT, '127.0.0.1');
// No worker listens until both have loaded, or the start of one would count for the first requests.
if (process.argv[2] !== 'cluster') listen();
else if (cluster.isWorker) process.once('message', listen).send('loaded');
else {
  const workers = [cluster.fork(), cluster.fork()];
  const loaded = workers.map((worker) => new Promise((resolve) => worker.once('message', resolve)));
  Promise.all(loaded).then(() => workers.forEach((worker) => worker.send('listen')));
}
